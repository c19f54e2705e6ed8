<?php

declare(strict_types=1);

namespace Meitner;

/** Runs a function's file where it sees none of the runtime's variables. */
final class Scope
{
    /**
     * @param array<string, mixed> $variables
     * @return mixed what the file returns
     */
    public static function run(Source $source, array $variables): mixed
    {
        // PHP would make these local here, out of reach of the file's own `global` statements.
        foreach ($source->globals as $name) {
            $GLOBALS[$name] = $variables[$name] ?? $GLOBALS[$name] ?? null;
            $variables[$name] = &$GLOBALS[$name];
        }
        $run = static function (): mixed {
            extract(func_get_arg(1), EXTR_REFS);
            return require func_get_arg(0);
        };
        return $run($source->path, $variables);
    }
}
