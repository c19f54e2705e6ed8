<?php

declare(strict_types=1);

namespace Meitner;

/**
 * PHP prints a byte-order mark, and then refuses `namespace` and `declare`. No setting changes that, and a package is
 * read-only, so one that has a mark runs from a copy of its sources, with links to all else. Instances share the copy.
 */
final class CleanCopy
{
    private const SOURCE_EXTENSIONS = ['php', 'phtml', 'inc'];

    /** The path to load: the given one, unless a source outside `vendor` has a mark. */
    public static function of(string $path): string
    {
        $path = realpath($path) ?: $path;
        if (!self::hasMark($path)) {
            return $path;
        }
        $folder = sys_get_temp_dir() . '/.meitner-' . sha1("$path " . fileinode($path) . ' ' . filectime($path));
        if (!is_dir($folder)) {
            $draft = "$folder-" . bin2hex(random_bytes(4));
            mkdir($draft);
            self::copy($path, "$draft/" . basename($path));
            // Another instance may have been faster.
            $folder = @rename($draft, $folder) ? $folder : $draft;
        }
        return "$folder/" . basename($path);
    }

    private static function hasMark(string $path): bool
    {
        if (is_dir($path)) {
            return !is_link($path)
                && array_filter(array_diff(self::names($path), ['vendor']), fn ($name) => self::hasMark("$path/$name"));
        }
        return self::isSource($path) && @file_get_contents($path, length: 3) === Source::BYTE_ORDER_MARK;
    }

    private static function copy(string $from, string $to): void
    {
        // Composer's own files are copied, as they find the package's classes by where they are themselves.
        $isLibrary = basename(dirname($from)) === 'vendor' && basename($from) !== 'composer';
        if (is_link($from)) {
            $done = symlink((string) readlink($from), $to);
        } elseif (is_dir($from) && !$isLibrary) {
            $done = mkdir($to);
            foreach (self::names($from) as $name) {
                self::copy("$from/$name", "$to/$name");
            }
        } elseif (self::isSource($from)) {
            $done = file_put_contents($to, Source::read($from)) !== false;
        } else {
            $done = symlink($from, $to);
        }
        $done || throw new LoadError('Cannot copy the package to remove its byte-order marks: is /tmp full?');
    }

    private static function isSource(string $path): bool
    {
        return in_array(pathinfo($path, PATHINFO_EXTENSION), self::SOURCE_EXTENSIONS, true) && is_file($path);
    }

    /** @return array<string> */
    private static function names(string $folder): array
    {
        return array_diff(scandir($folder) ?: [], ['.', '..']);
    }
}
