<?php

declare(strict_types=1);

namespace Meitner;

/** The kinds of frame in docs/runtime-protocol.md. */
enum Kind: int
{
    case Call = 1;
    case Reply = 2;
    case Data = 3;
    case Credit = 4;
    case Cancel = 5;
    case Fail = 6;
    case Hello = 7;
    case Load = 8;
    case Loaded = 9;
    case Switch = 10;
    case Waiting = 14;
}
