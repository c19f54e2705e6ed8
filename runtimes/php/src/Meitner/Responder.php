<?php

declare(strict_types=1);

namespace Meitner;

use Psr\Http\Message\ServerRequestInterface;

/** A loaded function, in one of the two styles. */
interface Responder
{
    public function respond(Call $call, ServerRequestInterface $request): void;
}
