<?php

declare(strict_types=1);

namespace Meitner;

final class Frame
{
    public const MAX_HEAD_BYTES = 128 * 1024;
    public const MAX_BODY_BYTES = 256 * 1024;

    /** @param ?Kind $kind null for a kind from a later release */
    public function __construct(
        public readonly ?Kind $kind,
        public readonly int $call,
        public readonly string $head = '',
        public readonly string $body = '',
        public readonly bool $last = false,
    ) {
    }

    /** @param array<string, int|string> $message */
    public static function json(Kind $kind, array $message, int $call = 0): self
    {
        return new self($kind, $call, json_encode($message, JSON_INVALID_UTF8_SUBSTITUTE | JSON_THROW_ON_ERROR));
    }
}
