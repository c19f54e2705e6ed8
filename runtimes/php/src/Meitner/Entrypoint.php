<?php

declare(strict_types=1);

namespace Meitner;

/** The file that an entrypoint names, and its handler. Without a handler the file is a script. */
final class Entrypoint
{
    private const DEFAULT_HANDLER = 'handler';
    private const MAIN_FILES = ['main.php', 'index.php', 'handler.php'];

    private function __construct(public readonly Source $source, public readonly ?string $handler)
    {
    }

    /** @throws LoadError */
    public static function resolve(Package $package, string $text): self
    {
        [$file, $function] = explode('::', $text, 2) + [1 => null];
        if ($function === null && !str_contains($file, '.') && !$package->find($file)) {
            return self::search($package, ltrim($file, '\\'));
        }
        $path = $package->singleFile ?? $package->find($file);
        $source = new Source($package, $path ?? throw new LoadError("$file: the package has no such file"));
        return new self($source, $function === null ? null : (ltrim($function, '\\') ?: self::DEFAULT_HANDLER));
    }

    /** Whether loading could define the handler, as far as can be told without doing so. */
    public function isPlausible(): bool
    {
        return $this->handler === null
            || $this->source->declares($this->handler)
            || $this->source->includes && $this->source->package->declaring($this->handler, vendorToo: true);
    }

    public function undefined(): LoadError
    {
        $others = $this->source->functions ? '; it has ' . implode(', ', $this->source->functions) : '';
        $problem = "there is no function $this->handler$others";
        return new LoadError($this->source->package->describe($this->source->path, null, $problem));
    }

    /** For an entrypoint that is empty or a function's bare name. */
    private static function search(Package $package, string $name): self
    {
        $function = $name ?: self::DEFAULT_HANDLER;
        $main = self::mainFile($package);
        if ($main?->declares($function)) {
            return new self($main, $function);
        }
        $declaring = $package->singleFile ? [] : $package->declaring($function);
        if ($declaring && $main?->includes) {
            return new self($main, $function);
        }
        if (count($declaring) === 1) {
            return new self($declaring[0], $function);
        }
        if (!$declaring && !$main && $package->find('public/index.php')) {
            throw new LoadError('public/index.php is a web app; deploy it with the interface server');
        }
        if ($declaring || !$main) {
            $problem = $declaring ? 'Several files define' : 'There is no main.php, and no file defines';
            throw new LoadError("$problem the function $function. Name one in the entrypoint, as file.php::$function");
        }
        // A file that has other functions and answers nothing by itself more likely has a misspelt handler than none.
        $mayBeScript = $package->singleFile && !$main->functions || $name === self::DEFAULT_HANDLER;
        $isScript = $name === '' || $mayBeScript && (!$main->functions || $main->answers);
        return new self($main, $isScript ? null : $function);
    }

    private static function mainFile(Package $package): ?Source
    {
        $paths = $package->singleFile ? [$package->singleFile] : array_map($package->find(...), self::MAIN_FILES);
        if (!array_filter($paths) && count($topFiles = $package->topFiles()) === 1) {
            $paths = $topFiles;
        }
        $path = current(array_filter($paths));
        return $path ? new Source($package, $path) : null;
    }
}
