<?php

declare(strict_types=1);

namespace Meitner;

use Monolog\Handler\StreamHandler;
use Monolog\Logger;
use Psr\Log\LoggerInterface;

/** Autoloading: a package's own libraries first, then the base ones that it does not bundle. */
final class Libraries
{
    /** By Composer's name, each with its namespace, which is also its path in `lib`. */
    public const BASE = [
        'guzzlehttp/psr7' => 'GuzzleHttp/Psr7',
        'monolog/monolog' => 'Monolog',
        'psr/http-factory' => 'Psr/Http/Message',
        'psr/http-message' => 'Psr/Http/Message',
        'psr/log' => 'Psr/Log',
    ];
    private const POLL_MICROSECONDS = 20_000;

    /** @var array<string, string> */
    private array $offered = self::BASE;
    private readonly string $home;
    private readonly \Closure $loader;

    /** @param \Closure(bool): void $onWait told when a wait for the base libraries begins and ends */
    public function __construct(private readonly \Closure $onWait)
    {
        $this->home = (string) getenv('MEITNER_PACKAGES');
        spl_autoload_register($this->loader = $this->load(...));
    }

    public static function logger(): LoggerInterface
    {
        return new Logger('Function', [new StreamHandler('php://stdout')]);
    }

    public function areInstalled(): bool
    {
        return is_dir("$this->home/lib");
    }

    /** Must come before the first use of a base class. */
    public function prefer(string $vendor): void
    {
        // All of a library or none, so that no class of one version meets a class of another.
        $isMissing = static fn (string $name) => !is_dir("$vendor/$name");
        $this->offered = array_filter(self::BASE, $isMissing, ARRAY_FILTER_USE_KEY);
        // Going round autoload.php lets the function's own `require_once` of it still return the loader.
        if (preg_match('/^return (\w+::getLoader)\(\);/m', Source::read("$vendor/autoload.php"), $match)) {
            require_once "$vendor/composer/autoload_real.php";
            $match[1]();
        } else {
            require_once "$vendor/autoload.php";
        }
        // Behind any loader that did not put itself first.
        spl_autoload_unregister($this->loader);
        spl_autoload_register($this->loader);
    }

    private function load(string $class): void
    {
        $name = strtr($class, '\\', '/');
        if (!array_filter($this->offered, static fn (string $folder) => str_starts_with($name, "$folder/"))) {
            return;
        }
        $this->await();
        $file = "$this->home/lib/$name.php";
        if ($class === Logger::class && !isset($this->offered['psr/log']) && self::isLoggerUntyped()) {
            // Monolog 3 types a parameter that psr/log 1 leaves open, for which PHP would refuse the class.
            eval(strtr(Source::read($file), ['<?php' => '', 'string|\Stringable $message' => '$message']));
        } elseif (is_file($file)) {
            require $file;
        }
    }

    private static function isLoggerUntyped(): bool
    {
        return !(new \ReflectionParameter([LoggerInterface::class, 'log'], 1))->hasType();
    }

    private function await(): void
    {
        if ($this->areInstalled()) {
            return;
        }
        ($this->onWait)(true);
        while (!$this->areInstalled()) {
            if ($cause = @file_get_contents("$this->home/error")) {
                throw new LoadError('The base libraries are missing: ' . trim($cause));
            }
            usleep(self::POLL_MICROSECONDS);
        }
        ($this->onWait)(false);
    }
}
