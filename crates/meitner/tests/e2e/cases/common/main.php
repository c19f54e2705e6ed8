<?php

declare(strict_types=1);

function handler(array $context)
{
    static $count = 0;
    ['request' => $request, 'response' => $response] = $context;
    $path = $request->getUri()->getPath();
    $query = $request->getServerParams()['QUERY_STRING'];
    $answer = function (string $body) use ($response) {
        $response->getBody()->write($body);
        return $response;
    };

    if (str_starts_with($path, '/describe')) {
        return $answer("{$request->getMethod()} $path $query {$request->getHeaderLine('x-probe')}");
    }
    switch ($path) {
        case '/echo':
            return $response->withBody($request->getBody())->withHeader('content-type', 'application/octet-stream');
        case '/status':
            return $answer('teapot')->withStatus(418)->withHeader('x-answer', '42')
                ->withHeader('set-cookie', ['a=1', 'b=2']);
        case '/stream':
            return stream("/tmp/$query");
        case '/touch':
            touch("/tmp/$query");
            return $answer('ok');
        case '/log':
            echo "out $query\n";
            fwrite(STDERR, "err $query\n");
            return $answer('ok');
        case '/throw':
            throw new RuntimeException('private detail');
        case '/crash':
            return posix_kill(getmypid(), SIGKILL);
        case '/sleep':
            return sleep(1000);
        case '/env':
            return $answer((string) getenv($query));
        case '/read':
            return $answer(file_get_contents($query));
        case '/count':
            return $answer((string) ++$count);
    }
    return $response->withStatus(404);
}

function stream(string $signal): Generator
{
    yield "first\n";
    while (!file_exists($signal)) {
        usleep(10_000);
    }
    yield "second\n";
}
