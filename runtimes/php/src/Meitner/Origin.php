<?php

declare(strict_types=1);

namespace Meitner;

/** Where a call was sent and who sent it, as the platform's headers say. */
final class Origin
{
    public readonly string $scheme;
    /** With its port, if it has one. */
    public readonly string $host;
    /** The path that the platform took off, percent-encoded. */
    public readonly string $prefix;
    private readonly string $client;

    /** @param \Closure(string): ?string $header gives a header by a name such as X-Forwarded-For */
    public function __construct(\Closure $header)
    {
        $host = $header('X-Forwarded-Host') ?? $header('Host') ?? '';
        $this->host = preg_match('/^[-\w.:\[\]]+$/D', $host) ? $host : 'localhost';
        $this->scheme = $header('X-Forwarded-Proto') === 'https' ? 'https' : 'http';
        $this->prefix = $header('X-Forwarded-Prefix') ?? '';
        $this->client = $header('X-Forwarded-For') ?? '127.0.0.1';
    }

    /** @return array<string, string> under the names of $_SERVER */
    public function variables(): array
    {
        $isSecure = $this->scheme === 'https';
        preg_match('/^(.*?)(?::(\d+))?$/D', $this->host, $parts);
        return [
            'REQUEST_SCHEME' => $this->scheme,
            'HTTP_HOST' => $this->host,
            'SERVER_NAME' => $parts[1],
            'SERVER_PORT' => $parts[2] ?? ($isSecure ? '443' : '80'),
            'REMOTE_ADDR' => $this->client,
        ] + ($isSecure ? ['HTTPS' => 'on'] : []);
    }
}
