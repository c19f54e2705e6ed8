<?php

declare(strict_types=1);

namespace Meitner\Tools;

final class Process
{
    /**
     * Runs a program with no shell. It must read all of its input before it prints much.
     *
     * @param list<string> $command
     * @param ?array<string, string> $variables null to inherit them
     * @return array{int, string} its exit status, and all that it printed
     */
    public static function run(array $command, string $input = '', ?array $variables = null): array
    {
        $process = proc_open($command, [['pipe', 'r'], ['pipe', 'w'], ['redirect', 1]], $pipes, null, $variables)
            ?: throw new \RuntimeException("Cannot run $command[0]");
        fwrite($pipes[0], $input);
        fclose($pipes[0]);
        $output = (string) stream_get_contents($pipes[1]);
        return [proc_close($process), $output];
    }
}
