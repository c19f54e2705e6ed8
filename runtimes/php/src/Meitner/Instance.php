<?php

declare(strict_types=1);

namespace Meitner;

/** The life of an instance: load one function, then answer its calls one at a time. */
final class Instance
{
    /** The variant for packages with a vendor folder. It loads no library ahead, as PHP cannot unload one. */
    private const VENDORED = 'vendored';
    private const OUT_OF_MEMORY = ['kind' => 'out_of_memory', 'message' => 'the function ran out of memory'];

    private readonly Libraries $libraries;
    private readonly int $pid;
    /** Set while it loads. */
    private ?Package $loading = null;

    public function __construct(private readonly Channel $channel, private readonly ?string $variant)
    {
        $this->libraries = new Libraries($this->reportWait(...));
        $this->pid = (int) getmypid();
    }

    public function run(): never
    {
        $this->warmUp();
        register_shutdown_function($this->reportEnd(...));
        $this->channel->send(Frame::json(Kind::Hello, ['pid' => $this->pid]));
        $responder = $this->load(json_decode($this->channel->receive()->head, true, flags: JSON_THROW_ON_ERROR));
        while (true) {
            $frame = $this->channel->receive();
            // Any other frame belongs to a call that has ended.
            if ($frame->kind === Kind::Call && $responder) {
                $this->answer(new Call($this->channel, $frame), $responder);
            }
        }
    }

    /** Compiles, while it is a spare, what the first call would have to. */
    private function warmUp(): void
    {
        foreach (glob(__DIR__ . '/*.php') as $file) {
            class_exists(__NAMESPACE__ . '\\' . basename($file, '.php'));
        }
        if ($this->variant !== self::VENDORED && $this->libraries->areInstalled()) {
            Libraries::logger();
            Messages::request(new Call($this->channel, new Frame(Kind::Call, 0, "0\n\nGET\n/\na\nb", last: true)));
            Reply::of(Messages::response()->withHeader('a', 'b'));
        }
    }

    /** @param array{path: string, entrypoint?: ?string, env?: ?array<string, string>} $order */
    private function load(array $order): ?Responder
    {
        $package = new Package($order['path']);
        $responder = null;
        try {
            $this->loading = $package;
            $entrypoint = Entrypoint::resolve($package, $order['entrypoint'] ?? '');
            $vendor = $package->vendorOf($entrypoint->source->path);
            if ($vendor && $this->variant !== self::VENDORED) {
                $outcome = Frame::json(Kind::Switch, ['variant' => self::VENDORED]);
            } else {
                $responder = $this->start($entrypoint, $vendor, $order['env'] ?? []);
                $outcome = Frame::json(Kind::Loaded, ['slots' => 1]);
            }
        } catch (\Throwable $error) {
            Errors::log($error);
            $outcome = Frame::json(Kind::Fail, ['kind' => 'load', 'message' => Errors::locate($error, $package)]);
        }
        $this->loading = null;
        $this->channel->send($outcome);
        return $responder;
    }

    /** @param array<string, string> $variables */
    private function start(Entrypoint $entrypoint, ?string $vendor, array $variables): Responder
    {
        foreach ($variables as $name => $value) {
            putenv("$name=$value");
            $_ENV[$name] = $_SERVER[$name] = $value;
        }
        chdir($entrypoint->source->package->root);
        if ($entrypoint->source->webFeature) {
            Errors::say($entrypoint->source->explainWebFeature());
        }
        if ($vendor) {
            $this->libraries->prefer($vendor);
        }
        $logger = Libraries::logger();
        $responder = $entrypoint->handler === null
            ? new Script($entrypoint->source, $logger)
            : Handler::load($entrypoint, $logger);
        // A bundled library that does not fit the others fails here, and not in the first call.
        Messages::response();
        return $responder;
    }

    private function reportWait(bool $isWaiting): void
    {
        if ($this->loading) {
            $this->channel->send(new Frame(Kind::Waiting, 0, $isWaiting ? '"packages"' : 'null'));
        }
    }

    private function answer(Call $call, Responder $responder): void
    {
        $request = null;
        try {
            $responder->respond($call, $request = Messages::request($call));
        } catch (CallerLeft) {
            $call->abandon();
        } catch (\Throwable $error) {
            // The log comes first, to be filed under this call.
            Errors::log($error);
            if (!$call->started) {
                $isMalformed = !$request && $error instanceof \InvalidArgumentException;
                $call->reply($isMalformed ? Reply::text(400, "Bad Request\n") : Reply::serverError());
            } elseif (!$call->ended) {
                $call->fail('crash', 'the function threw an exception part-way through its reply');
            }
        }
        Errors::explainWarning();
    }

    /**
     * After exit or a fatal error. A running call gets no final frame, as that would invite the next call into a
     * process that is ending; the agent fails it when the process has gone.
     */
    private function reportEnd(): void
    {
        if ($this->channel->closed || getmypid() !== $this->pid) {
            return;
        }
        ini_set('memory_limit', '-1');
        $fatal = Errors::fatal();
        if ($fatal && Errors::isOutOfMemory($fatal)) {
            $this->channel->send(Frame::json(Kind::Fail, self::OUT_OF_MEMORY));
        } elseif ($this->loading) {
            $message = $fatal ? Errors::locate($fatal, $this->loading) : 'The function called exit while it loaded';
            $this->channel->send(Frame::json(Kind::Fail, ['kind' => 'load', 'message' => $message]));
        } elseif (!$fatal) {
            Errors::say('The function called exit, which ends its instance. To end only the call, use return.');
        }
    }
}
