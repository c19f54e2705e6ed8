<?php

declare(strict_types=1);

spl_autoload_register(static function (string $class): void {
    $file = __DIR__ . '/' . strtr($class, '\\', '/') . '.php';
    if (str_starts_with($class, 'Meitner\\') && is_file($file)) {
        require $file;
    }
});
