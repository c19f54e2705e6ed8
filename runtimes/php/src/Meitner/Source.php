<?php

declare(strict_types=1);

namespace Meitner;

/** What can be told of a PHP file without running it. */
final class Source
{
    /** @var list<string> full names, in lower case */
    public array $functions = [];
    /** @var list<string> the variables that `global` statements name */
    public array $globals = [];
    public bool $includes = false;
    /** False if it calls exit, or declares what PHP would refuse to declare again. */
    public bool $isRepeatable = true;

    /** @throws LoadError if the file does not parse */
    public function __construct(public readonly Package $package, public readonly string $path)
    {
        try {
            $tokens = \PhpToken::tokenize(self::read($path), TOKEN_PARSE);
        } catch (\CompileError $error) {
            throw new LoadError($package->describe($path, $error->getLine(), $error->getMessage()));
        }
        $this->scan(array_values(array_filter($tokens, static fn (\PhpToken $token) => !$token->isIgnorable())));
    }

    /** Empty if the file cannot be read. */
    public static function read(string $path): string
    {
        return (string) file_get_contents($path);
    }

    public function declares(string $function): bool
    {
        return in_array(strtolower($function), $this->functions, true);
    }

    /** @param list<\PhpToken> $tokens */
    private function scan(array $tokens): void
    {
        $namespace = '';
        // For each open brace, the keyword that it belongs to.
        $blocks = [];
        $keyword = null;
        foreach ($tokens as $index => $token) {
            $next = $tokens[$index + 1] ?? $token;
            switch ($token->id) {
                case T_NAMESPACE:
                    $namespace = $next->text === '{' ? '' : "$next->text\\";
                    $keyword = T_NAMESPACE;
                    break;
                case T_CLASS:
                case T_INTERFACE:
                case T_TRAIT:
                case T_ENUM:
                    $this->noteDeclaration($next->is(T_STRING), $blocks);
                    $keyword = T_CLASS;
                    break;
                case T_CONST:
                    $this->noteDeclaration($keyword !== T_USE, $blocks);
                    break;
                case T_FUNCTION:
                    $name = $next->text === '&' ? $tokens[$index + 2] : $next;
                    if ($name->is(T_STRING) && $keyword !== T_USE && end($blocks) !== T_CLASS) {
                        $this->functions[] = strtolower($namespace . $name->text);
                        $this->noteDeclaration(true, $blocks);
                    }
                    break;
                case T_USE:
                case T_GLOBAL:
                    $keyword = $token->id;
                    break;
                case T_VARIABLE:
                    if ($keyword === T_GLOBAL) {
                        $this->globals[] = substr($token->text, 1);
                    }
                    break;
                case T_EXIT:
                    $this->isRepeatable = false;
                    break;
                case T_INCLUDE:
                case T_INCLUDE_ONCE:
                case T_REQUIRE:
                case T_REQUIRE_ONCE:
                    $this->includes = true;
                    break;
                case ord('{'):
                case T_CURLY_OPEN:
                case T_DOLLAR_OPEN_CURLY_BRACES:
                    $blocks[] = $keyword;
                    $keyword = null;
                    break;
                case ord('}'):
                    array_pop($blocks);
                    break;
                case ord(';'):
                case T_CLOSE_TAG:
                    $keyword = null;
            }
        }
    }

    /** @param list<?int> $blocks */
    private function noteDeclaration(bool $isNamed, array $blocks): void
    {
        // In any other block it is conditional, as in `if (!function_exists(…))`.
        if ($isNamed && ($blocks === [] || $blocks === [T_NAMESPACE])) {
            $this->isRepeatable = false;
        }
    }
}
