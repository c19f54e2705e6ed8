<?php

declare(strict_types=1);

namespace Meitner;

/** The agent cancelled the call. */
final class CallerLeft extends \RuntimeException
{
}
