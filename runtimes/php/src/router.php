<?php

// PHP's web server runs this for each request. It sets no variable, since the app's script shares its scope.

declare(strict_types=1);

require __DIR__ . '/Meitner/Origin.php';
require __DIR__ . '/Meitner/Server/Docroot.php';
require __DIR__ . '/Meitner/Server/Outcome.php';
require __DIR__ . '/Meitner/Server/Router.php';

switch (Meitner\Server\Router::route()) {
    case Meitner\Server\Outcome::SendFile:
        return false;
    case Meitner\Server\Outcome::RunScript:
        require $_SERVER['SCRIPT_FILENAME'];
}
