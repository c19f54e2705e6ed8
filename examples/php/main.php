<?php

declare(strict_types=1);

use Example\Greeter;
use Psr\Http\Message\ResponseInterface;

require_once __DIR__ . '/src/Greeter.php';

/** Answers `GET /?name=Ada&language=de` with a greeting, as JSON. */
function handler(array $context): ResponseInterface
{
    ['request' => $request, 'response' => $response, 'logger' => $logger] = $context;
    $query = array_filter($request->getQueryParams(), is_string(...)) + ['name' => 'world', 'language' => 'en'];

    try {
        $answer = ['greeting' => (new Greeter($query['language']))->greet($query['name'])];
    } catch (DomainException $error) {
        $logger->warning('Unknown language', ['language' => $query['language']]);
        $answer = ['error' => $error->getMessage()];
        $response = $response->withStatus(400);
    }

    $response->getBody()->write(json_encode($answer, JSON_INVALID_UTF8_SUBSTITUTE));
    return $response->withHeader('Content-Type', 'application/json');
}
