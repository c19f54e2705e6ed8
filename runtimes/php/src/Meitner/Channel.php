<?php

declare(strict_types=1);

namespace Meitner;

/** The socket to the agent. The process ends when it closes. */
final class Channel
{
    private const HEADER_BYTES = 14;
    private const LAST = 1;

    public bool $closed = false;
    /** @var resource */
    private $socket;

    public function __construct()
    {
        $this->socket = fopen('php://fd/3', 'r+') ?: throw new \RuntimeException('descriptor 3 is not open');
        stream_set_blocking($this->socket, true);
        stream_set_timeout($this->socket, -1);
        stream_set_chunk_size($this->socket, 64 * 1024);
    }

    public function receive(): Frame
    {
        $header = unpack('Ckind/Cflags/Vcall/Vhead/Vbody', $this->read(self::HEADER_BYTES));
        return new Frame(
            Kind::tryFrom($header['kind']),
            $header['call'],
            $this->read($header['head']),
            $this->read($header['body']),
            ($header['flags'] & self::LAST) !== 0,
        );
    }

    public function send(Frame $frame): void
    {
        $flags = $frame->last ? self::LAST : 0;
        $header = pack('CCVVV', $frame->kind?->value, $flags, $frame->call, strlen($frame->head), strlen($frame->body));
        $bytes = $header . $frame->head . $frame->body;
        while ($bytes !== '') {
            $bytes = substr($bytes, @fwrite($this->socket, $bytes) ?: $this->endIfClosed());
        }
    }

    public function hasInput(): bool
    {
        [$readable, $none] = [[$this->socket], null];
        return (bool) @stream_select($readable, $none, $none, 0);
    }

    private function read(int $length): string
    {
        $bytes = '';
        while (strlen($bytes) < $length) {
            $piece = (string) @fread($this->socket, $length - strlen($bytes));
            if ($piece === '') {
                $this->endIfClosed();
            }
            $bytes .= $piece;
        }
        return $bytes;
    }

    /** For when no byte moved, which a signal can cause too. Returns that count. */
    private function endIfClosed(): int
    {
        if (feof($this->socket)) {
            $this->closed = true;
            exit(0);
        }
        return 0;
    }
}
