<?php

declare(strict_types=1);

namespace Meitner;

use GuzzleHttp\Psr7\Response;
use GuzzleHttp\Psr7\ServerRequest;
use GuzzleHttp\Psr7\Stream;
use GuzzleHttp\Psr7\Uri;
use Psr\Http\Message\ResponseInterface;
use Psr\Http\Message\ServerRequestInterface;
use Psr\Http\Message\StreamInterface;

/** Makes the PSR-7 objects. It uses only what every major version of the library has, as a package may bundle any. */
final class Messages
{
    /** @throws \InvalidArgumentException if the library finds the request malformed */
    public static function request(Call $call): ServerRequestInterface
    {
        [$path, $query] = explode('?', $call->target, 2) + [1 => ''];
        $origin = new Origin(static fn (string $name) => $call->headers[$name][0] ?? null);
        $uri = self::root($origin)->withPath($path)->withQuery($query);
        $body = self::stream($call->body());
        $server = [
            'REQUEST_METHOD' => $call->method,
            'REQUEST_URI' => $call->target,
            'QUERY_STRING' => $query,
            'REQUEST_TIME' => time(),
            'REQUEST_TIME_FLOAT' => microtime(true),
            'SCRIPT_NAME' => rawurldecode($origin->prefix),
        ] + $origin->variables();
        $request = (new ServerRequest($call->method, $uri, $call->headers, $body, '1.1', $server))
            ->withQueryParams(Forms::decode($query))
            ->withCookieParams(self::cookies($call->headers['Cookie'] ?? []));
        return Forms::parse($request);
    }

    public static function response(): ResponseInterface
    {
        return new Response(200, [], self::stream([]));
    }

    /**
     * In memory: the library's default spills to the temporary folder, which is smaller.
     *
     * @param iterable<string> $pieces
     */
    public static function stream(iterable $pieces): StreamInterface
    {
        $memory = fopen('php://memory', 'w+');
        foreach ($pieces as $piece) {
            fwrite($memory, $piece);
        }
        rewind($memory);
        return new Stream($memory);
    }

    private static function root(Origin $origin): Uri
    {
        try {
            return new Uri("$origin->scheme://$origin->host");
        } catch (\InvalidArgumentException) {
            return new Uri("$origin->scheme://localhost");
        }
    }

    /**
     * @param list<string> $headers
     * @return array<string, string>
     */
    private static function cookies(array $headers): array
    {
        $cookies = [];
        foreach (explode(';', implode(';', $headers)) as $pair) {
            if (str_contains($pair, '=')) {
                [$name, $value] = explode('=', trim($pair), 2);
                $cookies[$name] = urldecode($value);
            }
        }
        return $cookies;
    }
}
