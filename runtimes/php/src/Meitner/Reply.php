<?php

declare(strict_types=1);

namespace Meitner;

use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\StreamInterface;

/** A response, ready to be sent. */
final class Reply
{
    /** @param string|iterable<string> $body */
    private function __construct(public readonly string $head, public readonly string|iterable $body)
    {
    }

    public static function text(int $status, string $body): self
    {
        return new self(self::head($status, self::guessType($body)), $body);
    }

    public static function serverError(): self
    {
        return self::text(500, "Internal Server Error\n");
    }

    public static function refuseLambdaResult(mixed $result): void
    {
        if (is_array($result) && isset($result['statusCode'])) {
            throw new \TypeError('An array with statusCode is a result for AWS Lambda; return a PSR-7 response');
        }
    }

    public static function of(ResponseInterface $response): self
    {
        $stream = $response->getBody();
        $pieces = self::read($stream);
        $start = (string) $pieces->current();
        $headers = $response->getHeaders() + ($response->hasHeader('Content-Type') ? [] : self::guessType($start));
        $isWhole = !$pieces->valid() || $stream->isSeekable() && $stream->getSize() === strlen($start);
        return new self(self::head($response->getStatusCode(), $headers), $isWhole ? $start : $pieces);
    }

    /** A generator's strings. A response that it yields before them takes the place of $response. */
    public static function streamed(\Generator $pieces, ResponseInterface $response): self
    {
        $first = $pieces->current();
        if ($first instanceof ResponseInterface) {
            $response = $first;
        } elseif (!$pieces->valid()) {
            // It may have returned early, with a refusal.
            return self::of($pieces->getReturn() instanceof ResponseInterface ? $pieces->getReturn() : $response);
        }
        $body = (static function () use ($pieces, $first, $response): \Generator {
            yield (string) $response->getBody() . ($first === $response ? '' : self::piece($first));
            for ($pieces->next(); $pieces->valid(); $pieces->next()) {
                yield self::piece($pieces->current());
            }
        })();
        return new self(self::head($response->getStatusCode(), $response->getHeaders()), $body);
    }

    /** The same reply with all of its body read, which another process can be given. */
    public function buffered(): self
    {
        return is_string($this->body) ? $this : new self($this->head, implode([...$this->body]));
    }

    private static function piece(mixed $value): string
    {
        if (is_string($value) || $value instanceof \Stringable) {
            return (string) $value;
        }
        throw new \TypeError('A handler may yield one response and then strings, not ' . get_debug_type($value));
    }

    /** @return \Generator<string> */
    private static function read(StreamInterface $stream): \Generator
    {
        if ($stream->isSeekable()) {
            $stream->rewind();
        }
        while (!$stream->eof()) {
            yield $stream->read(Frame::MAX_BODY_BYTES);
        }
    }

    /** @return array<string, list<string>> */
    private static function guessType(string $start): array
    {
        $html = '/^\s*<(!doctype html|html|head|body|title|script|style|iframe|h1|div|font|table|a|b|br|p|!--)[ >]/i';
        return $start === '' ? [] : ['content-type' => [match (true) {
            preg_match($html, $start) === 1 => 'text/html; charset=utf-8',
            preg_match('/[\x00-\x08\x0e-\x1a\x1c-\x1f]/', substr($start, 0, 512)) === 1 => 'application/octet-stream',
            default => 'text/plain; charset=utf-8',
        }]];
    }

    /**
     * Refuses what HTTP cannot carry or would break the frame: not every PSR-7 library does.
     *
     * @param array<array<string>> $headers
     */
    private static function head(int $status, array $headers): string
    {
        if ($status < 200 || $status > 599) {
            throw new \ValueError("The status must be from 200 to 599, not $status");
        }
        $head = (string) $status;
        foreach ($headers as $name => $values) {
            foreach ($values as $value) {
                if (!preg_match('/^[-a-zA-Z0-9!#$%&\'*+.^_`|~]+\n[^\x00-\x08\x0a-\x1f\x7f]*$/D', "$name\n$value")) {
                    throw new \ValueError("The header $name holds a character that HTTP does not allow");
                }
                $head .= "\n$name\n$value";
            }
        }
        if (strlen($head) > Frame::MAX_HEAD_BYTES) {
            throw new \ValueError('The response headers are larger than 128 KiB');
        }
        return $head;
    }
}
