<?php

declare(strict_types=1);

namespace Meitner;

/** One call, from its CALL frame to the final frame that frees the slot, with the flow control of both bodies. */
final class Call
{
    private const FIRST_REQUEST_BYTES = 64 * 1024;
    private const FIRST_RESPONSE_BYTES = 256 * 1024;
    /** How far the agent may run ahead with the request body. */
    private const WINDOW_BYTES = 1024 * 1024;

    public readonly string $method;
    /** The path and query, as sent. */
    public readonly string $target;
    /** @var array<string, list<string>> */
    public readonly array $headers;
    public bool $started = false;
    public bool $ended = false;
    private int $maySend = self::FIRST_RESPONSE_BYTES;

    public function __construct(private readonly Channel $channel, private readonly Frame $first)
    {
        $lines = explode("\n", $first->head);
        [, , $this->method, $this->target] = $lines;
        $headers = [];
        foreach (array_chunk(array_slice($lines, 4), 2) as [$name, $value]) {
            // Functions written for Fission index getHeaders() by names such as Content-Type.
            $headers[ucwords($name, '-')][] = $value;
        }
        $this->headers = $headers;
    }

    /** @return iterable<string> the pieces of the request body, as they arrive */
    public function body(): iterable
    {
        $frame = $this->first;
        $mayReceive = self::FIRST_REQUEST_BYTES;
        yield $frame->body;
        while (!$frame->last) {
            $mayReceive -= strlen($frame->body);
            if ($mayReceive < self::WINDOW_BYTES / 2) {
                $credit = self::WINDOW_BYTES - $mayReceive;
                $this->channel->send(new Frame(Kind::Credit, $this->first->call, (string) $credit));
                $mayReceive += $credit;
            }
            do {
                $frame = $this->takeFrame();
            } while ($frame?->kind !== Kind::Data);
            yield $frame->body;
        }
    }

    public function reply(Reply $reply): void
    {
        if (is_string($reply->body) && strlen($reply->body) <= $this->maySend) {
            $this->send($reply->head, $reply->body, true);
            return;
        }
        foreach (is_string($reply->body) ? [$reply->body] : $reply->body as $piece) {
            $this->write($reply->head, $piece);
        }
        $this->send($reply->head, '', true);
    }

    /** Ends a call whose caller has left. */
    public function abandon(): void
    {
        $this->send('499', '', true);
    }

    public function fail(string $kind, string $message): void
    {
        $this->channel->send(Frame::json(Kind::Fail, ['kind' => $kind, 'message' => $message], $this->first->call));
        $this->ended = true;
    }

    /** Sends a piece of the response as credit allows. */
    private function write(string $head, string $piece): void
    {
        $offset = 0;
        do {
            while ($this->maySend === 0 || $this->channel->hasInput()) {
                $this->takeFrame();
            }
            $part = substr($piece, $offset, min($this->maySend, Frame::MAX_BODY_BYTES));
            $this->send($head, $part, false);
            $offset += strlen($part);
        } while ($offset < strlen($piece));
    }

    private function send(string $head, string $body, bool $last): void
    {
        if (!$this->started) {
            $this->channel->send(new Frame(Kind::Reply, $this->first->call, $head, $body, $last));
        } elseif ($body !== '' || $last) {
            $this->channel->send(new Frame(Kind::Data, $this->first->call, '', $body, $last));
        }
        [$this->started, $this->ended] = [true, $last];
        $this->maySend -= strlen($body);
    }

    /** The next frame, acted on. Null if it belongs to a call that has ended. */
    private function takeFrame(): ?Frame
    {
        $frame = $this->channel->receive();
        if ($frame->call !== $this->first->call) {
            return null;
        }
        if ($frame->kind === Kind::Cancel) {
            throw new CallerLeft();
        }
        if ($frame->kind === Kind::Credit) {
            $this->maySend += (int) $frame->head;
        }
        return $frame;
    }
}
