<?php

// Installs the base libraries into the folder named by the first argument.

declare(strict_types=1);

require __DIR__ . '/autoload.php';

try {
    Meitner\Tools\Installer::install((string) realpath($argv[1]) ?: throw new RuntimeException("No folder $argv[1]"));
} catch (RuntimeException $error) {
    fwrite(STDERR, $error->getMessage() . "\n");
    exit(1);
}
