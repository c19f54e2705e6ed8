<?php

declare(strict_types=1);

namespace Meitner\Tools;

use Meitner\Entrypoint;
use Meitner\LoadError;
use Meitner\Package;
use Meitner\Source;

/** Finds what is wrong with a package and runs none of it. Each method gives the problem, or null. */
final class Checker
{
    public function __construct(private readonly Package $package)
    {
    }

    /** By `php -l`, which finds what the compiler refuses as well as what the parser does. */
    public function file(string $name): ?string
    {
        $path = $this->package->find($name);
        if (!$path) {
            return "$name: the package has no such file";
        }
        $lint = [PHP_BINARY, '-n', '-d', 'memory_limit=-1', '-d', 'error_reporting=E_ALL&~E_DEPRECATED', '-l'];
        [$status, $output] = Process::run($lint, Source::read($path));
        if ($status === 0) {
            return null;
        }
        preg_match('/(?:Parse|Fatal) error: (.*) in Standard input code on line (\d+)/s', $output, $match);
        $problem = str_replace('Standard input code', $name, $match[1] ?? trim($output));
        return $this->package->describe($name, (int) ($match[2] ?? 0), $problem);
    }

    public function entrypoint(string $text): ?string
    {
        try {
            $entrypoint = Entrypoint::resolve($this->package, $text);
            return $entrypoint->isPlausible() ? null : $entrypoint->undefined()->getMessage();
        } catch (LoadError $error) {
            return $error->getMessage();
        }
    }
}
