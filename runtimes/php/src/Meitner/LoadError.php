<?php

declare(strict_types=1);

namespace Meitner;

/** A reason why a function cannot load, already worded for its owner. */
final class LoadError extends \RuntimeException
{
}
