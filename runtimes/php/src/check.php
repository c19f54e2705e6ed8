<?php

// The program behind bin/check: a question on stdin, and its answer on stdout.

declare(strict_types=1);

require __DIR__ . '/autoload.php';

$question = json_decode((string) stream_get_contents(STDIN), true, flags: JSON_THROW_ON_ERROR);
$checker = new Meitner\Tools\Checker(new Meitner\Package('.'));
$files = $question['files'] ?? [];
$answer = [
    'files' => (object) array_combine($files, array_map($checker->file(...), $files)),
    'entrypoint' => isset($question['entrypoint']) ? $checker->entrypoint($question['entrypoint']) : null,
];
echo json_encode($answer, JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_SLASHES), "\n";
