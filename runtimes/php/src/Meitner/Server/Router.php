<?php

declare(strict_types=1);

namespace Meitner\Server;

use Meitner\Origin;

/** Chooses the file that answers a request, and gives a script the $_SERVER that a web server would. */
final class Router
{
    private const FRONT_CONTROLLER = '/index.php';
    private const INDEXES = ['index.php', 'index.html'];

    private function __construct(private readonly Docroot $docroot, private readonly Origin $origin)
    {
    }

    public static function route(): Outcome
    {
        // Not from $_SERVER, where a caller's X_Forwarded_For would pass for the platform's header.
        $headers = array_change_key_case(getallheaders());
        $origin = new Origin(static fn (string $name) => $headers[strtolower($name)] ?? null);
        $folder = $_SERVER['DOCUMENT_ROOT'];
        $docroot = new Docroot($folder, $folder === getenv('MEITNER_PHP_PROJECT'));
        return (new self($docroot, $origin))->answer($_SERVER['REQUEST_URI']);
    }

    private function answer(string $target): Outcome
    {
        [$sent, $query] = explode('?', $target, 2) + [1 => null];
        $path = (string) preg_replace('~/+~', '/', rawurldecode($sent));
        if (!str_starts_with($path, '/') || str_contains($path, "\0")) {
            return self::refuse(400, 'Bad Request');
        }
        [$file, $rest] = $this->find($path);
        if ($file === null) {
            return self::refuse(404, 'Not Found');
        }
        if ($guard = $this->docroot->guardOf($file)) {
            error_log("$guard restricts access, and php-server cannot check a caller against it");
            return self::refuse(403, 'Forbidden');
        }
        if (dirname($file) === $path && $path !== '/') {
            // Relative links in a folder's index need the slash.
            $location = $this->origin->prefix . '/' . ltrim($sent, '/') . '/' . ($query === null ? '' : "?$query");
            header("Location: $location", true, 308);
            return Outcome::Answered;
        }
        if (Docroot::isScript($file)) {
            $this->enter($file, $rest, $target);
            return Outcome::RunScript;
        }
        // PHP sends the file that it has found by itself, which must be the one that was checked.
        $isSame = $_SERVER['SCRIPT_FILENAME'] === $this->docroot->folder . $file;
        return $isSame ? Outcome::SendFile : self::refuse(404, 'Not Found');
    }

    /** @return array{?string, string} the file, and the part of the path that follows it */
    private function find(string $path): array
    {
        $indexes = array_map(static fn (string $name) => rtrim($path, '/') . "/$name", self::INDEXES);
        $isRead = in_array($_SERVER['REQUEST_METHOD'], ['GET', 'HEAD'], true);
        foreach ([$path, ...$indexes] as $file) {
            if (($isRead || Docroot::isScript($file)) && $this->docroot->offers($file)) {
                return [$file, ''];
            }
        }
        if (preg_match('~^(.+?\.php)(/.*)$~s', $path, $parts) && $this->docroot->offers($parts[1])) {
            return [$parts[1], $parts[2]];
        }
        return [$this->docroot->offers(self::FRONT_CONTROLLER) ? self::FRONT_CONTROLLER : null, $path];
    }

    private function enter(string $script, string $rest, string $target): void
    {
        $prefix = $this->origin->prefix;
        $isKept = getenv('PHP_SERVER_PREFIX') === 'keep';
        $base = $isKept ? $prefix : '';
        $isNamed = str_starts_with(rawurldecode($target), $script);
        $_SERVER = [
            'REQUEST_URI' => $base . $target,
            'SCRIPT_NAME' => rawurldecode($base) . $script,
            'SCRIPT_FILENAME' => $this->docroot->folder . $script,
            // Pages link to themselves with this, so it always has the prefix.
            'PHP_SELF' => rawurldecode($prefix) . $script . ($isNamed ? $rest : ''),
            'PATH_INFO' => $rest,
            'HTTP_X_FORWARDED_PREFIX' => $prefix,
        ] + $this->origin->variables() + $_SERVER + ['QUERY_STRING' => ''] + getenv();
        if ($rest === '') {
            unset($_SERVER['PATH_INFO']);
        }
        // An app that trusts this header would add the prefix a second time.
        if ($isKept || $prefix === '') {
            unset($_SERVER['HTTP_X_FORWARDED_PREFIX']);
        }
        chdir(dirname($_SERVER['SCRIPT_FILENAME']));
    }

    private static function refuse(int $status, string $reason): Outcome
    {
        header('Content-Type: text/plain; charset=utf-8', true, $status);
        echo "$reason\n";
        return Outcome::Answered;
    }
}
