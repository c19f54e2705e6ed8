<?php

declare(strict_types=1);

namespace Meitner;

/** A function's files: one, or a folder. */
final class Package
{
    public readonly string $root;
    public readonly ?string $singleFile;

    public function __construct(string $path)
    {
        $path = realpath($path) ?: $path;
        $this->singleFile = is_dir($path) ? null : $path;
        $this->root = is_dir($path) ? $path : dirname($path);
    }

    /** The real path of a file, if the package has it. */
    public function find(string $name): ?string
    {
        $path = is_file("$this->root/$name") ? (string) realpath("$this->root/$name") : '';
        return $this->holds($path) ? $path : null;
    }

    public function holds(string $path): bool
    {
        return str_starts_with($path, "$this->root/");
    }

    /** @return list<string> the PHP files at the root */
    public function topFiles(): array
    {
        $names = preg_grep('/^[^.].*\.php$/', scandir($this->root));
        return array_values(array_filter(array_map($this->find(...), $names)));
    }

    /** @return list<Source> the files that declare a function, at any depth */
    public function declaring(string $function, bool $vendorToo = false): array
    {
        $entries = new \RecursiveCallbackFilterIterator(
            new \RecursiveDirectoryIterator($this->root, \FilesystemIterator::SKIP_DOTS),
            static fn (\SplFileInfo $entry) => $vendorToo || $entry->getFilename() !== 'vendor',
        );
        // Spares the parser most files, and their errors.
        $likely = '/function[\s&]+' . preg_quote(basename(strtr($function, '\\', '/')), '/') . '\s*\(/i';
        $found = [];
        foreach (new \RecursiveIteratorIterator($entries) as $path => $entry) {
            if ($entry->getExtension() === 'php' && $entry->isFile() && preg_match($likely, Source::read($path))) {
                $found[$path] = new Source($this, $path);
            }
        }
        ksort($found);
        return array_values(array_filter($found, static fn (Source $source) => $source->declares($function)));
    }

    /** The nearest of Composer's folders, beside a file or above it. */
    public function vendorOf(string $file): ?string
    {
        for ($folder = dirname($file); !$this->singleFile && $this->holds("$folder/"); $folder = dirname($folder)) {
            if (is_file("$folder/vendor/autoload.php")) {
                return "$folder/vendor";
            }
        }
        return null;
    }

    /** Such as `main.php, line 3: …`, with every path relative to the package. */
    public function describe(string $file, ?int $line, string $problem): string
    {
        return str_replace("$this->root/", '', $file . ($line ? ", line $line" : '') . ": $problem");
    }
}
