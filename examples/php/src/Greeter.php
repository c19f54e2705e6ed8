<?php

declare(strict_types=1);

namespace Example;

final class Greeter
{
    private const WORDS = ['en' => 'Hello', 'de' => 'Hallo', 'sv' => 'Hej'];

    private readonly string $word;

    public function __construct(string $language)
    {
        $this->word = self::WORDS[$language]
            ?? throw new \DomainException('The languages are ' . implode(', ', array_keys(self::WORDS)));
    }

    public function greet(string $name): string
    {
        return "$this->word, $name!";
    }
}
