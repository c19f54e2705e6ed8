<?php

declare(strict_types=1);

namespace Meitner\Server;

/** The folder that is served, and which of its files a caller may have. Paths are relative to it, and start with "/". */
final class Docroot
{
    private const DOTFILE = '~/\.(?!well-known(/|$))~';
    /** With copies such as index.php.bak. */
    private const SOURCE = '~\.(php\d*|phps|pht|phtml|phar)([^/\w][^/]*)?$|\.inc$~i';
    /** What else is private when the project's root is served. */
    private const PROJECT_FILE = '~
        ^/(vendor|node_modules|logs?)(/|$) | /(composer\.[^/]*|auth\.json|Procfile|Dockerfile)$ |
        \.(sqlite\d?|db\d?|sql|log)([-.](wal|shm|journal|gz|\d+))*$ | \.(env|ini|ya?ml|toml|neon|pem|key|bak)$
    ~ix';
    /** The sections of an .htaccess that do not hold for a whole folder, or only where a module is missing. */
    private const PARTIAL_SECTION = '~<(Files|FilesMatch|If|Limit|LimitExcept|IfModule(?=\s+!))\s.*?</\1>~is';
    private const OPENS = '~^\s*(Require\s+all\s+granted|Allow\s+from\s+all)~im';
    private const CLOSES = '~^\s*(Require\s+(all\s+denied|valid-user|user|group|ip|host|local)|Deny\s+from\s+all)~im';

    public function __construct(public readonly string $folder, private readonly bool $isProject)
    {
    }

    public static function isScript(string $path): bool
    {
        return str_ends_with($path, '.php');
    }

    /** Whether there is such a file, and it may be sent or run. */
    public function offers(string $path): bool
    {
        if (!is_file($this->folder . $path) || preg_match(self::DOTFILE, $path)) {
            return false;
        }
        if ($this->isProject && preg_match(self::PROJECT_FILE, $path)) {
            return false;
        }
        // By its real name too, since it may be a link.
        $realName = '/' . basename((string) realpath($this->folder . $path));
        $isSource = preg_match(self::SOURCE, $path) || preg_match(self::SOURCE, $realName);
        return !preg_match(self::DOTFILE, $realName) && (self::isScript($path) || !$isSource);
    }

    /** The .htaccess that keeps callers from a file, if one does. Apps count on these to guard their data. */
    public function guardOf(string $path): ?string
    {
        do {
            $path = rtrim(dirname($path), '/');
            $file = "$this->folder$path/.htaccess";
            // Without a byte-order mark, or the zeros of UTF-16.
            $text = is_file($file) ? preg_replace('/[\x00\x80-\xff]/', '', (string) file_get_contents($file)) : '';
            $rules = (string) preg_replace(self::PARTIAL_SECTION, '', (string) $text);
            if (preg_match(self::CLOSES, $rules)) {
                return "$path/.htaccess";
            }
        } while ($path !== '' && !preg_match(self::OPENS, $rules));
        return null;
    }
}
