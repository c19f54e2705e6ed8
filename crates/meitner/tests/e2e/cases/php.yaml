- name: a handler written for Fission answers through the body stream, and sees the request, forms and uploads
  code: |
    <?php
    use Psr\Http\Message\ServerRequestInterface;

    $logger->info('loading');
    $greeting = 'Hello';

    function describe(ServerRequestInterface $request): string
    {
        global $greeting;
        $upload = $request->getUploadedFiles()['files'][0] ?? null;
        return match ($request->getUri()->getPath()) {
            '/' => "$greeting, " . $request->getQueryParams()['name'],
            '/a/b' => $request->getMethod() . ' ' . $request->getHeaders()['X-Probe'][0],
            '/cookies' => json_encode($request->getCookieParams()),
            '/form' => json_encode($request->getParsedBody()) . ' ' . $request->getBody()->getContents(),
            '/upload' => json_encode($request->getParsedBody())
                . " {$upload->getClientFilename()} {$upload->getClientMediaType()} {$upload->getStream()}",
            '/large' => str_repeat('x', 3 << 20) . 'end',
        };
    }

    function handler($context)
    {
        echo "for the log\n";
        $context['logger']->debug($context['logger'] instanceof Monolog\Logger ? 'called' : throw new Exception());
        $context['response']->getBody()->write(describe($context['request']));
        return 'ignored';
    }
  calls:
    - {path: "/?name=Ada", status: 200, is: "Hello, Ada", reply_headers: {content-type: "text/plain; charset=utf-8"}}
    - {method: PATCH, path: /a/b, headers: {x-probe: p}, is: PATCH p}
    - {path: /cookies, headers: {cookie: "a=1; b=x%20y"}, is: '{"a":"1","b":"x y"}'}
    - method: POST
      path: /form
      headers: {content-type: application/x-www-form-urlencoded}
      body: "a=1+2&b[]=3"
      is: '{"a":"1 2","b":["3"]} a=1+2&b[]=3'
    - {method: POST, path: /form, headers: {content-type: application/json}, body: "{}", is: "null {}"}
    - method: POST
      path: /upload
      headers: {content-type: "multipart/form-data; boundary=edge"}
      body: "--edge\r\nContent-Disposition: form-data; name=\"a[b]\"\r\n\r\n1&2\r\n--edge\r\nContent-Disposition: form-data; name=\"files[]\"; filename=\"a; name=b.txt\"\r\nContent-Type: text/csv\r\n\r\nx\r\n\r\ny\r\n--edge--\r\n"
      is: "{\"a\":{\"b\":\"1&2\"}} a; name=b.txt text/csv x\r\n\r\ny"
    - {path: /large, status: 200, has: xend}

- name: a returned response sets status and headers, a generator streams, and failures harm no other call
  entrypoint: hello.php::App\run
  code: |
    <?php
    namespace App;

    function pieces($response)
    {
        yield $response->withStatus(201)->withHeader('Content-Type', 'text/event-stream');
        yield 'a';
        yield 'b';
    }

    function refusal($response)
    {
        return $response->withStatus(403);
        yield;
    }

    function run(array $context)
    {
        $response = $context['response'];
        return match ($context['request']->getUri()->getPath()) {
            '/' => new \GuzzleHttp\Psr7\Response(404, ['X-A' => 'b'], 'nothing'),
            '/stream' => pieces($response),
            '/refusal' => refusal($response),
            '/throw' => throw new \Exception('private detail'),
            '/exit' => exit(3),
            '/fatal' => eval('function strlen() {}'),
        };
    }
  calls:
    - {status: 404, is: nothing, reply_headers: {x-a: b}}
    - {path: /stream, status: 201, is: ab, reply_headers: {content-type: text/event-stream}}
    - {path: /refusal, status: 403}
    - {path: /throw, status: 500, lacks: private detail}
    - {path: /exit, status: 502, has: status 3}
    - {status: 404, is: nothing}
    - {path: /fatal, status: 502, has: status 255, lacks: strlen}
    - {status: 404, is: nothing}

- name: with no entrypoint a file without a handler is a script, run anew for each call
  entrypoint: ""
  code: |
    <?php
    $logger->warning('called');
    $GLOBALS['calls'] = ($GLOBALS['calls'] ?? 0) + 1;
    if ($request->getUri()->getPath() === '/gone') {
        return $response->withStatus(410)->withHeader('X-A', 'b');
    }
    ?>
    <p>Hello, <?= $request->getQueryParams()['name'] ?> <?= $GLOBALS['calls'] ?></p>
  calls:
    - {path: "/?name=Ada", status: 200, is: "<p>Hello, Ada 1</p>\n", reply_headers: {content-type: "text/html; charset=utf-8"}}
    - {path: "/?name=Bo", is: "<p>Hello, Bo 2</p>\n"}
    - {path: /gone, status: 410, reply_headers: {x-a: b}}

- name: a script may declare functions and call exit
  entrypoint: web/page.php
  files:
    main.php: "<?php echo 'not this one';"
    web/page.php: |
      <?php
      function shout($text) { return strtoupper($text); }
      echo shout('before');
      match ($request->getUri()->getPath()) {
          '/exit' => exit(),
          '/throw' => throw new Exception('private detail'),
          '/fatal' => eval('function strlen() {}'),
          '/' => print(' after'),
      };
  calls:
    - {status: 200, is: BEFORE after}
    - {path: /exit, status: 200, is: BEFORE}
    - {path: /throw, status: 500, lacks: private detail}
    - {path: /fatal, status: 500, lacks: BEFORE}
    - {status: 200, is: BEFORE after}

- name: a bare handler is found in a folder, and byte-order marks and CRLF change nothing
  entrypoint: handler
  files:
    a.php: "<?php throw new Exception('not to be run');"
    api.php: "\uFEFF<?php\r\ndeclare(strict_types=1);\r\nrequire __DIR__ . '/lib/word.php';\r\nfunction handler($context) {\r\n  $context['response']->getBody()->write(Lib\\word() . getenv('A') . $_ENV['A']);\r\n}\r\n"
    lib/word.php: "\uFEFF<?php\r\nnamespace Lib;\r\nfunction word() { return 'héj '; }\r\n"
  env: {A: b}
  calls:
    - {status: 200, is: héj bb}

- name: a syntax error shows at load, with its place
  code: "\uFEFF<?php\r\nfunction handler($context) {\r\n  return 1 +;\r\n}\r\n"
  fails: ["main.php, line 3", syntax error]

- name: a fatal error in an included file shows at load, with its place
  entrypoint: app/api.php::run
  files:
    app/api.php: "<?php\nrequire __DIR__ . '/../lib/a.php';\nfunction run() {}\n"
    lib/a.php: "<?php\n\nfunction strlen() {}\n"
  fails: ["lib/a.php, line 3", strlen]

- name: a missing handler shows at load
  entrypoint: handler
  code: "<?php function handle($context) {}"
  fails: ["main.php: there is no function handler; it has handle"]

- name: Composer builds a package, whose own libraries win over the base ones
  entrypoint: main.php::handler
  files:
    composer.json: "\uFEFF{\r\n\"repositories\": [{\"type\": \"path\", \"url\": \"libs/*\"}, {\"packagist.org\": false}],\r\n\"require\": {\"monolog/monolog\": \"*\", \"psr/log\": \"*\"},\r\n\"autoload\": {\"psr-4\": {\"App\\\\\": \"src/\"}}}\r\n"
    libs/log/composer.json: '{"name": "psr/log", "version": "9.0.0", "autoload": {"classmap": ["."]}}'
    libs/log/log.php: '<?php namespace Psr\Log; interface LoggerInterface { function version(): int; }'
    libs/monolog/composer.json: '{"name": "monolog/monolog", "version": "9.0.0", "autoload": {"classmap": ["."]}}'
    libs/monolog/monolog.php: |
      <?php
      namespace Monolog { class Logger implements \Psr\Log\LoggerInterface { function version(): int { return 9; } } }
      namespace Monolog\Handler { class StreamHandler {} }
    src/Word.php: "\uFEFF<?php namespace App; class Word { const TEXT = 'version'; }"
    main.php: |
      <?php
      $loader = require_once __DIR__ . '/vendor/autoload.php';
      $loader->addPsr4('Other\\', __DIR__);

      function handler($context)
      {
          $mixed = class_exists(Monolog\Handler\NullHandler::class) ? 'mixed' : 'whole';
          $context['response']->getBody()->write(App\Word::TEXT . " {$context['logger']->version()} $mixed");
      }
  calls:
    - {status: 200, is: version 9 whole}

- name: a build script has php and composer, and the base logger fits a bundled psr/log 1
  buildcmd: ./build.sh
  executable: [build.sh]
  files:
    build.sh: |
      #!/bin/sh
      set -e
      cd "$SRC_PKG"
      composer install
      php -r 'echo mb_strtoupper("built");' > note.txt
      cp -r . "$DEPLOY_PKG"
    composer.json: '{"repositories": [{"type": "path", "url": "log"}, {"packagist.org": false}], "require": {"psr/log": "*"}}'
    log/composer.json: '{"name": "psr/log", "version": "1.0.0", "autoload": {"classmap": ["."]}}'
    log/log.php: |
      <?php
      namespace Psr\Log;
      interface LoggerInterface { const OWN = 'own'; function log($level, $message, array $context = []); }
    index.php: |
      <?php
      function handler($context)
      {
          $context['logger']->info('called');
          $context['response']->getBody()->write(file_get_contents(__DIR__ . '/note.txt') . ' ' . $context['logger']::OWN);
      }
  calls:
    - {status: 200, is: BUILT own}

- name: a dependency that cannot be met fails the build
  files:
    composer.json: '{"repositories": [{"packagist.org": false}], "require": {"acme/missing": "1.0.0"}}'
    main.php: "<?php function handler() {}"
  fails: [acme/missing]

- name: the check parses files and runs none
  files:
    main.php: "\uFEFF<?php\r\ndeclare(strict_types=1);\r\nexit(1);\r\nfunction handler() {}\r\n"
    bad.php: "<?php\nfunction (\n"
    twice.php: "<?php\nfunction a() {}\nfunction a() {}\n"
  lint: {main.php: null, bad.php: "bad.php, line 3", twice.php: "twice.php, line 3", handler: null}

- name: the check wants the entrypoint's function to exist, and a method is not one
  files:
    main.php: "<?php class A { function run() {} }"
  lint: {main.php: null, "main.php::run": there is no function run}

- name: the check wants the entrypoint's file to exist
  files:
    main.php: "<?php function handler() {}"
  lint: {"gone.php::handler": no such file}

- name: a page with a helper function is a script, which may set its status
  files:
    main.php: |
      <?php
      function euros(int $cents): string { return sprintf('%.2f', $cents / 100); }
      match ($request->getUri()->getPath()) {
          '/closed' => http_response_code(403),
          '/away' => header('Location: /elsewhere'),
          default => null,
      };
      ?>
      <b><?= euros(250) ?></b>
  calls:
    - {status: 200, is: "<b>2.50</b>\n"}
    - {path: /closed, status: 403}
    - {path: /away, status: 500}
    - {status: 200}

- name: so is a file that calls a main of its own
  code: "<?php function main() { echo 'from main'; } main();"
  calls:
    - {status: 200, is: from main}

- name: a script may require a file of helpers on every call
  files:
    main.php: "<?php require __DIR__ . '/lib/helpers.php'; echo twice(2);"
    lib/helpers.php: "<?php function twice($number) { return $number * 2; }"
  calls:
    - {status: 200, is: "4"}
    - {status: 200, is: "4"}

- name: a file that only sets itself up has a misspelt handler, and is no script
  code: |
    <?php
    function prepare() { return function () use (&$a) { echo 'later'; }; }
    function handle($context) { return $context['response']; }
    prepare();
  fails: [there is no function handler]

- name: a handler runs in its code's folder, knows its mount path, and cannot refuse a call with a 200
  files:
    words.txt: beside the code
    main.php: |
      <?php
      function handler($context)
      {
          ['request' => $request, 'response' => $response] = $context;
          $server = $request->getServerParams();
          if ($request->getUri()->getPath() === '/lambda') {
              return ['statusCode' => 403];
          }
          $response->getBody()->write(file_get_contents('words.txt') . json_encode([
              $server['SCRIPT_NAME'] === $request->getHeaderLine('X-Forwarded-Prefix'),
              $server['REMOTE_ADDR'] === $request->getHeaderLine('X-Forwarded-For'),
          ]));
      }
  calls:
    - {is: "beside the code[true,true]"}
    - {path: /lambda, status: 500}
