<?php

declare(strict_types=1);

namespace Meitner\Server;

/**
 * Decides whether an app is shown the path that it is mounted under.
 *
 * One that finds its base in SCRIPT_NAME needs that path to make links. Any other would match no route with it.
 */
final class Prefix
{
    /** Slim 4 routes by the whole path, whatever else is installed beside it. */
    private const SLIM_4 = 'vendor/slim/slim/Slim/Factory/AppFactory.php';
    /** The marks of frameworks that find their base. */
    private const FRAMEWORKS = [
        'artisan',
        'config/bundles.php',
        'vendor/bcosca',
        'vendor/bramus/router',
        'vendor/cakephp/cakephp',
        'vendor/codeigniter4/framework',
        'vendor/flightphp/core',
        'vendor/laminas/laminas-mvc',
        'vendor/nette/http',
        'vendor/slim/slim',
        'vendor/symfony/http-kernel',
        'vendor/yiisoft/yii2',
    ];
    private const MAX_FILES = 2000;
    private const MAX_FILE_BYTES = 256 * 1024;

    /** @return 'keep'|'strip' */
    public static function choose(string $project): string
    {
        $choice = getenv('PHP_SERVER_PREFIX') ?: (self::findsItsBase($project) ? 'keep' : 'strip');
        if ($choice !== 'keep' && $choice !== 'strip') {
            throw new \RuntimeException("PHP_SERVER_PREFIX must be keep or strip, not $choice");
        }
        return $choice;
    }

    private static function findsItsBase(string $project): bool
    {
        $has = static fn (string $path) => file_exists("$project/$path");
        return !$has(self::SLIM_4) && array_filter(self::FRAMEWORKS, $has)
            || $has('vendor/selective/basepath')
            || self::readsScriptName($project);
    }

    private static function readsScriptName(string $project): bool
    {
        $entries = new \RecursiveCallbackFilterIterator(
            new \RecursiveDirectoryIterator($project, \FilesystemIterator::SKIP_DOTS),
            static fn (\SplFileInfo $entry) => $entry->isDir()
                ? !preg_match('/^(\..*|vendor|node_modules|tests?)$/', $entry->getFilename())
                : $entry->getExtension() === 'php',
        );
        foreach (new \LimitIterator(new \RecursiveIteratorIterator($entries), 0, self::MAX_FILES) as $path => $entry) {
            $text = $entry->isFile() ? (string) file_get_contents($path, length: self::MAX_FILE_BYTES) : '';
            if (str_contains($text, 'SCRIPT_NAME')) {
                return true;
            }
        }
        return false;
    }
}
