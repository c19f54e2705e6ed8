<?php

// The program behind bin/php-server.

declare(strict_types=1);

require __DIR__ . '/autoload.php';

try {
    Meitner\Server\Launcher::run(array_slice($argv, 1));
} catch (RuntimeException $error) {
    fwrite(STDERR, "php-server: {$error->getMessage()}\n");
    exit(1);
}
