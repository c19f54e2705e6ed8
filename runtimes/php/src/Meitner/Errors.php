<?php

declare(strict_types=1);

namespace Meitner;

/** Describes errors to the function's owner. */
final class Errors
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR | E_RECOVERABLE_ERROR;
    private const NETWORK = '/getaddrinfo|resolve host|translate host|unreachable|connection refused|t connect to/i';
    private const MAX_MESSAGE_BYTES = 4000;

    public static function log(\Throwable $error): void
    {
        self::say($error instanceof LoadError ? $error->getMessage() : "Uncaught $error" . self::advice("$error"));
    }

    /** Not through STDERR, which a function may have closed. */
    public static function say(string $text): void
    {
        @file_put_contents('php://stderr', "$text\n");
    }

    /** Many of PHP's network functions warn and do not throw. */
    public static function explainWarning(): void
    {
        if ($advice = self::advice(error_get_last()['message'] ?? '')) {
            self::say(trim($advice));
        }
        error_clear_last();
    }

    /** The error that is ending the process, if one is. PHP has logged it. */
    public static function fatal(): ?\ErrorException
    {
        $last = error_get_last();
        $isFatal = $last && $last['type'] & self::FATAL;
        return $isFatal ? new \ErrorException($last['message'], 0, $last['type'], $last['file'], $last['line']) : null;
    }

    public static function isOutOfMemory(\ErrorException $fatal): bool
    {
        return preg_match('/^(Allowed memory size|Out of memory)/', $fatal->getMessage()) === 1;
    }

    /** A load error in one sentence, with the innermost place that is in the package. */
    public static function locate(\Throwable $error, Package $package): string
    {
        $text = substr($error->getMessage(), 0, self::MAX_MESSAGE_BYTES);
        if ($error instanceof LoadError) {
            return $text;
        }
        $text = ($error instanceof \ErrorException ? '' : get_debug_type($error) . ': ') . $text . self::advice($text);
        foreach ([['file' => $error->getFile(), 'line' => $error->getLine()], ...$error->getTrace()] as $place) {
            if ($package->holds($place['file'] ?? '')) {
                return $package->describe($place['file'], $place['line'], $text);
            }
        }
        return $package->describe($error->getFile(), $error->getLine(), $text);
    }

    /** The agent's explanation, on a line of its own, if the error stems from the cell having no network. */
    private static function advice(string $message): string
    {
        $sentence = getenv('MEITNER_NO_NETWORK');
        return $sentence && preg_match(self::NETWORK, $message) ? "\n$sentence" : '';
    }
}
