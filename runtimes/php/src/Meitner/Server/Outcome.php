<?php

declare(strict_types=1);

namespace Meitner\Server;

/** What is left to do for a request that has been routed. */
enum Outcome
{
    case SendFile;
    case RunScript;
    case Answered;
}
