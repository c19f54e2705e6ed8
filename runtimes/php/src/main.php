<?php

// Becomes an instance of a function. The first argument, if any, is the variant.

declare(strict_types=1);

require __DIR__ . '/autoload.php';

error_reporting(E_ALL);
ini_set('display_errors', '0');
ini_set('log_errors', '1');
// Arguments may be secrets, and traces go to the log.
ini_set('zend.exception_ignore_args', '1');
// The cell has the limit.
ini_set('memory_limit', '-1');

(new Meitner\Instance(new Meitner\Channel(), $argv[1] ?? null))->run();
