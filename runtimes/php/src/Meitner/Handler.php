<?php

declare(strict_types=1);

namespace Meitner;

use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Log\LoggerInterface;

/** A file that runs once, and a function of it that answers each call. */
final class Handler implements Responder
{
    public function __construct(private readonly \Closure $function, private readonly LoggerInterface $logger)
    {
    }

    public static function load(Entrypoint $entrypoint, LoggerInterface $logger): self
    {
        // Composer's "files" may have run it.
        if (!in_array($entrypoint->source->path, get_included_files(), true)) {
            Scope::run($entrypoint->source, ['logger' => $logger]);
        }
        $name = (string) $entrypoint->handler;
        return new self(function_exists($name) ? $name(...) : throw $entrypoint->undefined(), $logger);
    }

    public function respond(Call $call, ServerRequestInterface $request): void
    {
        $response = Messages::response();
        $result = ($this->function)(['request' => $request, 'response' => $response, 'logger' => $this->logger]);
        $call->reply(match (true) {
            $result instanceof ResponseInterface => Reply::of($result),
            $result instanceof \Generator => Reply::streamed($result, $response),
            default => Reply::of(self::written($response, $result)),
        });
    }

    /** For a result that is no response. It is ignored, which must not turn a refusal into a 200. */
    private static function written(ResponseInterface $response, mixed $result): ResponseInterface
    {
        Reply::refuseLambdaResult($result);
        if ((is_string($result) || is_array($result)) && $response->getBody()->getSize() === 0) {
            Errors::say('The handler\'s ' . get_debug_type($result) . ' is not sent. Write to the response\'s body.');
        }
        return $response;
    }
}
