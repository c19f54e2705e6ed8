<?php

declare(strict_types=1);

namespace Meitner;

/** What can be told of a PHP file without running it. */
final class Source
{
    private const PRINTERS = ['printf', 'vprintf', 'print_r', 'var_dump', 'var_export', 'readfile', 'phpinfo'];
    private const STATUS_SETTERS = ['header', 'http_response_code'];
    private const WEB_FUNCTIONS = ['header', 'setcookie', 'session_start'];
    private const WEB_VARIABLES = ['$_GET', '$_POST', '$_REQUEST', '$_COOKIE', '$_FILES', '$_SESSION'];

    /** @var list<string> full names, in lower case */
    public array $functions = [];
    /** @var list<string> the variables that `global` statements name */
    public array $globals = [];
    public bool $includes = false;
    /** False if it calls exit, sets a status, or declares what PHP would refuse to declare again. */
    public bool $isRepeatable = true;
    /** Whether its top level prints, returns, or uses what only a script is given. */
    public bool $answers = false;
    /** The first thing that it uses which works only under a web server. */
    public ?string $webFeature = null;
    private bool $hasDeclarations = false;
    /** @var list<string> the functions that its top level calls, in lower case */
    private array $called = [];

    /** @throws LoadError if the file does not parse */
    public function __construct(
        public readonly Package $package,
        public readonly string $path,
        private readonly bool $followsIncludes = true,
    ) {
        try {
            $tokens = \PhpToken::tokenize(self::read($path), TOKEN_PARSE);
        } catch (\CompileError $error) {
            throw new LoadError($package->describe($path, $error->getLine(), $error->getMessage()));
        }
        $tokens = array_values(array_filter($tokens, static fn (\PhpToken $token) => !$token->isIgnorable()));
        $this->scan($tokens);
        // A script may leave all to a main() of its own. A file that takes a context is more likely setting itself up.
        $ownNames = array_map(static fn (string $name) => basename(strtr($name, '\\', '/')), $this->functions);
        if (array_intersect($this->called, $ownNames) && !in_array('$context', array_column($tokens, 'text'), true)) {
            $this->answers = true;
        }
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

    public function explainWebFeature(): string
    {
        $problem = "$this->webFeature needs a web server. Use the request and response, or the interface server.";
        return $this->package->describe($this->path, null, $problem);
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
            $isTop = !in_array(T_FUNCTION, $blocks, true) && !in_array(T_CLASS, $blocks, true);
            $this->noteUse($token, self::callAt($tokens, $index), $isTop && $keyword !== T_FUNCTION);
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
                    $keyword = $keyword === T_USE ? T_USE : T_FUNCTION;
                    break;
                case T_USE:
                case T_GLOBAL:
                    // A closure's `use` belongs to its `function`.
                    $keyword = $keyword === T_FUNCTION ? T_FUNCTION : $token->id;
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
                case T_REQUIRE:
                    $this->noteInclude(array_slice($tokens, $index + 1, 4));
                    // no break
                case T_INCLUDE_ONCE:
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

    /**
     * The name of the function that is called at this token, if one is.
     *
     * @param list<\PhpToken> $tokens
     */
    private static function callAt(array $tokens, int $index): ?string
    {
        $others = [T_OBJECT_OPERATOR, T_NULLSAFE_OBJECT_OPERATOR, T_DOUBLE_COLON, T_FUNCTION, T_NEW];
        $isCall = $tokens[$index]->is([T_STRING, T_NAME_FULLY_QUALIFIED])
            && ($tokens[$index + 1] ?? null)?->is('(')
            && !($tokens[$index - 1] ?? null)?->is($others);
        return $isCall ? strtolower(ltrim($tokens[$index]->text, '\\')) : null;
    }

    private function noteUse(\PhpToken $token, ?string $call, bool $isTop): void
    {
        if (in_array($call, self::WEB_FUNCTIONS, true) || $token->is(self::WEB_VARIABLES)) {
            $this->webFeature ??= $call ? "$call()" : $token->text;
        }
        if (in_array($call, self::STATUS_SETTERS, true)) {
            $this->isRepeatable = false;
        }
        if (!$isTop) {
            return;
        }
        if ($call) {
            $this->called[] = $call;
        }
        $this->answers = $this->answers
            || $token->is([T_ECHO, T_OPEN_TAG_WITH_ECHO, T_PRINT, T_RETURN, '$request', '$response'])
            || $token->is(T_INLINE_HTML) && trim($token->text) !== '' && !str_starts_with($token->text, '#!')
            || in_array($call, self::PRINTERS, true);
    }

    /**
     * A file with declarations can be included only once in a process.
     *
     * @param list<\PhpToken> $tokens the start of the argument, which is followed if it is a plain path
     */
    private function noteInclude(array $tokens): void
    {
        $argument = implode(array_column($tokens, 'text'));
        if (!$this->followsIncludes || !preg_match('/^\(?(?:__DIR__\.)?([\'"])([^\'"]+)\1/', $argument, $match)) {
            return;
        }
        $path = dirname($this->path) . "/$match[2]";
        try {
            if (is_file($path) && (new self($this->package, $path, followsIncludes: false))->hasDeclarations) {
                $this->isRepeatable = false;
            }
        } catch (LoadError) {
            // PHP reports it, if the file is ever included.
        }
    }

    /** @param list<?int> $blocks */
    private function noteDeclaration(bool $isNamed, array $blocks): void
    {
        // In any other block it is conditional, as in `if (!function_exists(…))`.
        if ($isNamed && ($blocks === [] || $blocks === [T_NAMESPACE])) {
            $this->hasDeclarations = true;
            $this->isRepeatable = false;
        }
    }
}
