<?php

declare(strict_types=1);

namespace Meitner;

use GuzzleHttp\Psr7\UploadedFile;
use Psr\Http\Message\ServerRequestInterface;

/** Parses forms and uploads, which PHP itself does only under a web server. */
final class Forms
{
    public static function parse(ServerRequestInterface $request): ServerRequestInterface
    {
        $type = $request->getHeaderLine('Content-Type');
        if (stripos($type, 'application/x-www-form-urlencoded') === 0) {
            return $request->withParsedBody(self::decode(self::body($request)));
        }
        if (stripos($type, 'multipart/form-data') !== 0 || ($boundary = self::parameter($type, 'boundary')) === null) {
            return $request;
        }
        $fields = $files = [];
        foreach (self::parts(self::body($request), $boundary) as [$head, $content]) {
            $disposition = self::header($head, 'Content-Disposition') ?? '';
            $name = self::parameter($disposition, 'name');
            $filename = self::parameter($disposition, 'filename');
            if ($name !== null && $filename !== null) {
                $error = $filename === '' && $content === '' ? UPLOAD_ERR_NO_FILE : UPLOAD_ERR_OK;
                [$stream, $mediaType] = [Messages::stream([$content]), self::header($head, 'Content-Type')];
                $files[] = [$name, new UploadedFile($stream, strlen($content), $error, $filename, $mediaType)];
            } elseif ($name !== null) {
                $fields[] = [$name, $content];
            }
        }
        return $request->withParsedBody(self::nest($fields))->withUploadedFiles(self::nest($files));
    }

    /** @return array<mixed> */
    public static function decode(string $query): array
    {
        parse_str($query, $values);
        return $values;
    }

    /** Leaves the stream at its start, for the function to read too. */
    private static function body(ServerRequestInterface $request): string
    {
        $body = (string) $request->getBody();
        $request->getBody()->rewind();
        return $body;
    }

    /** @return iterable<array{string, string}> the head and content of each part, up to PHP's limit on variables */
    private static function parts(string $body, string $boundary): iterable
    {
        $left = (int) ini_get('max_input_vars');
        $start = strpos($body, "--$boundary");
        while ($start !== false && $left-- > 0 && ($end = strpos($body, "\r\n--$boundary", $start)) !== false) {
            $gap = strpos($body, "\r\n\r\n", $start);
            if ($gap !== false && $gap < $end) {
                yield [substr($body, $start, $gap - $start), substr($body, $gap + 4, max(0, $end - $gap - 4))];
            }
            $start = $end + 2;
        }
    }

    private static function header(string $head, string $name): ?string
    {
        return preg_match("/^$name:([^\r\n]*)/mi", $head, $match) ? trim($match[1]) : null;
    }

    private static function parameter(string $header, string $name): ?string
    {
        preg_match_all('/;\s*([^=;\s]+)=(?|"((?:\\\\.|[^"])*+)"|([^;\s]*))/', $header, $matches);
        $value = array_combine(array_map(strtolower(...), $matches[1]), $matches[2])[$name] ?? null;
        return $value === null ? null : strtr($value, ['\\"' => '"', '\\\\' => '\\']);
    }

    /**
     * Arranges values by names such as `a[b][]`, by having PHP parse the names.
     *
     * @param list<array{string, mixed}> $pairs
     * @return array<mixed>
     */
    private static function nest(array $pairs): array
    {
        $query = [];
        foreach ($pairs as $index => [$name]) {
            $query[] = rawurlencode($name) . "=$index";
        }
        $tree = self::decode(implode('&', $query));
        array_walk_recursive($tree, static function (mixed &$leaf) use ($pairs): void {
            $leaf = $pairs[(int) $leaf][1];
        });
        return $tree;
    }
}
