<?php

declare(strict_types=1);

namespace Meitner;

use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Log\LoggerInterface;

/** A file that runs anew for each call. What it prints is the body, unless it returns a response. */
final class Script implements Responder
{
    /** These need a Location, and PHP's command line drops what header() is given. */
    private const REDIRECTS = [301, 302, 303, 307, 308];

    private string $printed = '';

    public function __construct(private readonly Source $source, private readonly LoggerInterface $logger)
    {
    }

    public function respond(Call $call, ServerRequestInterface $request): void
    {
        if ($this->source->isRepeatable) {
            $call->reply($this->run($request));
        } else {
            $this->respondFromChild($call, $request);
        }
    }

    private function run(ServerRequestInterface $request): Reply
    {
        $variables = ['request' => $request, 'response' => Messages::response(), 'logger' => $this->logger];
        ob_start($this->collect(...));
        try {
            $result = Scope::run($this->source, $variables);
        } finally {
            $printed = $this->takePrinted();
        }
        Reply::refuseLambdaResult($result);
        return $result instanceof ResponseInterface ? Reply::of($result) : $this->page($printed);
    }

    /** PHP cannot always forget a status, so only a script with a process of its own can set one. */
    private function page(string $printed): Reply
    {
        $status = $this->source->isRepeatable ? 200 : (http_response_code() ?: 200);
        if ($status < 200 || $status > 599 || in_array($status, self::REDIRECTS, true)) {
            Errors::say("A script cannot send the status $status by itself. To redirect, return a response.");
            return Reply::serverError();
        }
        return Reply::text($status, $printed);
    }

    private function collect(string $output, int $phase): string
    {
        $this->printed .= $phase & PHP_OUTPUT_HANDLER_CLEAN ? '' : $output;
        return '';
    }

    /** With what is in any buffer that the script left open. */
    private function takePrinted(): string
    {
        for ($level = ob_get_level(); $level > 0; $level--) {
            ob_end_flush();
        }
        [$printed, $this->printed] = [$this->printed, ''];
        return $printed;
    }

    private function respondFromChild(Call $call, ServerRequestInterface $request): void
    {
        [$ours, $theirs] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
        stream_set_timeout($ours, -1);
        stream_set_timeout($theirs, -1);
        $child = pcntl_fork();
        if ($child === 0) {
            $this->beChild($request, $theirs);
        }
        if ($child < 0) {
            throw new \RuntimeException('Cannot start a process: ' . pcntl_strerror(pcntl_get_last_error()));
        }
        fclose($theirs);
        try {
            $reply = @unserialize((string) stream_get_contents($ours), ['allowed_classes' => [Reply::class]]);
            $call->reply($reply ?: throw new \RuntimeException('The script was killed before it could answer'));
        } finally {
            pcntl_waitpid($child, $status);
        }
    }

    /** @param resource $parent */
    private function beChild(ServerRequestInterface $request, $parent): never
    {
        $reply = null;
        // The one place that is reached after exit and fatal errors too.
        register_shutdown_function(function () use (&$reply, $parent): void {
            $printed = $this->takePrinted();
            $reply ??= Errors::fatal() ? Reply::serverError() : $this->page($printed);
            Errors::explainWarning();
            fwrite($parent, serialize($reply));
            stream_socket_shutdown($parent, STREAM_SHUT_WR);
        });
        // Or every call would draw the same numbers.
        mt_srand();
        try {
            $reply = $this->run($request)->buffered();
        } catch (\Throwable $error) {
            Errors::log($error);
            $reply = Reply::serverError();
        }
        exit(0);
    }
}
