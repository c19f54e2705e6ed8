<?php

// Prints, as JSON, what a cell needs of the host to run this interpreter.
// It runs with the host's php.ini, to see the host's extensions. Its syntax is old, so that an old PHP can say so.

declare(strict_types=1);

if (PHP_VERSION_ID < 80100) {
    fwrite(STDERR, 'Meitner needs PHP 8.1 or newer, but ' . PHP_BINARY . ' is ' . PHP_VERSION . ".\n");
    exit(1);
}
foreach (['pcntl', 'tokenizer'] as $name) {
    if (!extension_loaded($name)) {
        fwrite(STDERR, "PHP lacks the extension $name (on Debian or Ubuntu: apt install php-cli).\n");
        exit(1);
    }
}

require __DIR__ . '/autoload.php';

echo json_encode(Meitner\Tools\Host::describe(), JSON_UNESCAPED_SLASHES), "\n";
