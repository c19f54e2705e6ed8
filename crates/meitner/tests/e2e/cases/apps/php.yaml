- name: public/index.php is a web app, with its files, its other scripts, forms and sessions
  files:
    private.txt: private text
    public/.htpasswd: private text
    public/.user.ini: "\uFEFFmemory_limit = 99M\r\n"
    public/.well-known/security.txt: contact
    public/style.css: "p {}"
    public/old.php.bak: private text
    public/part.phtml: private text
    public/data/.htaccess: "<IfModule mod_authz_core.c>\r\n  Require all denied\r\n</IfModule>\r\n"
    public/data/deep/notes.txt: private text
    public/open/.htaccess: "<Files secret>\n  Require all denied\n</Files>\n"
    public/open/index.html: an open page
    public/tools/index.php: "<?php echo basename(getcwd()), ' ', $_SERVER['PHP_SELF'], ' ', $_SERVER['PATH_INFO'] ?? '-';"
    public/index.php: |
      <?php
      $global = 'global';
      function reach() { global $global; return $global; }

      echo match (parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH)) {
          '/' => reach() . " {$_GET['a']} {$_SERVER['WORD']} {$_ENV['WORD']}",
          '/items/1.json' => $_SERVER['REQUEST_METHOD'] . ' ' . file_get_contents('php://input'),
          '/upload' => $_POST['a'] . file_get_contents($_FILES['f']['tmp_name']),
          '/session' => session_id('fixed') . session_start(['use_strict_mode' => 0]) . ++$_SESSION['count'],
          '/old' => header('Location: /items/1.json'),
          '/host' => "{$_SERVER['REQUEST_SCHEME']}://{$_SERVER['SERVER_NAME']}:{$_SERVER['SERVER_PORT']}",
          '/setup' => json_encode([ini_get('memory_limit'), opcache_get_status()['opcache_enabled'], mb_strlen('é')]),
          '/self' => file_get_contents('http://127.0.0.1:' . getenv('PORT') . '/style.css'),
          '/throw' => throw new Exception('private detail'),
          default => http_response_code(404) ? 'no such route' : '',
      };
  flags: --env WORD=w
  interface: server
  calls:
    - {path: "/?a=b", is: global b w w}
    - {method: PATCH, path: /items/1.json, body: "{}", is: "PATCH {}"}
    - method: POST
      path: /upload
      headers: {content-type: multipart/form-data; boundary=B}
      body: "--B\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n--B\r\nContent-Disposition: form-data; name=\"f\"; filename=\"f\"\r\n\r\n2\r\n--B--\r\n"
      is: "12"
    - {path: /session, is: "11"}
    - {path: /session, is: "12"}
    - {path: /old, follow: true, is: "GET "}
    - {path: /host, headers: {x_forwarded_proto: https}, is: "http://{host}"}
    - {path: /setup, is: '["99M",true,1]'}
    - {path: /self, is: "p {}"}
    - {path: /throw, status: 500, lacks: private detail, logs: private detail}
    - {path: /style.css, is: "p {}", reply_headers: {content-type: text/css; charset=UTF-8}}
    - {path: /.well-known/security.txt, is: contact}
    - {path: /open/, is: an open page}
    - {path: /tools, follow: true, is: "tools {prefix}/tools/index.php -"}
    - {path: /tools/index.php/a/b, is: "tools {prefix}/tools/index.php/a/b /a/b"}
    - {path: /.htpasswd, status: 404, is: no such route}
    - {path: /%2ehtpasswd, status: 404, is: no such route}
    - {path: /..%2fprivate.txt, status: 404, is: no such route}
    - {path: /old.php.bak, status: 404, is: no such route}
    - {path: /part.phtml, status: 404, is: no such route}
    - {path: /data/deep/notes.txt, status: 403, lacks: private text}

- name: an app that finds its base in SCRIPT_NAME is shown its mount path, once
  files:
    README.md: A site
    web/index.php: |
      <?php
      echo $_SERVER['SCRIPT_NAME'], ' ', $_SERVER['REQUEST_URI'], ' ', $_SERVER['HTTP_X_FORWARDED_PREFIX'] ?? '-';
  interface: server
  calls:
    - {path: "/a/b?c", is: "{prefix}/index.php {prefix}/a/b?c -"}

- name: a Heroku Procfile names the folder, and Composer leaves out what is for development
  files:
    Procfile: "web: vendor/bin/heroku-php-nginx -C nginx.conf site/\r\n"
    composer.json: |
      {"repositories": [{"type": "path", "url": "libs/*"}, {"packagist.org": false}],
       "require": {"acme/words": "*"}, "require-dev": {"acme/tests": "*"}}
    libs/words/composer.json: '{"name": "acme/words", "version": "1.0.0", "autoload": {"files": ["words.php"]}}'
    libs/words/words.php: "<?php const WORD = 'installed';"
    libs/tests/composer.json: '{"name": "acme/tests", "version": "1.0.0"}'
    site/index.php: "<?php require '../vendor/autoload.php'; echo WORD, json_encode(is_dir('../vendor/acme/tests'));"
  interface: server
  calls:
    - {is: installedfalse, logs: ignoring -C nginx.conf}

- name: a project that is served from its root keeps its own files private
  files:
    index.php: "<?php http_response_code($_SERVER['REQUEST_URI'] === '/' ? 200 : 404); echo 'front';"
    assets/vendor/lib.js: public script
    vendor/acme/tool.php: "<?php echo 'private';"
    composer.lock: private
    data/app.sqlite: private
    error.log: private
  flags: --interface server
  calls:
    - {is: front}
    - {path: /assets/vendor/lib.js, is: public script}
    - {path: /vendor/acme/tool.php, status: 404, is: front}
    - {path: //vendor/acme/tool.php/a, status: 404, is: front}
    - {path: /composer.lock, status: 404, is: front}
    - {path: /data/app.sqlite, status: 404, is: front}
    - {path: /error.log, status: 404, is: front}

- name: a folder that is not there is named
  files: {public/index.php: "<?php"}
  flags: --interface server --command "php-server site"
  fails: [the package has no folder site]

- name: a page with a helper function is still a script
  files:
    main.php: |
      <?php
      function initials(string $name): string { return $name[0] . '.'; }
      ?>
      <p>Signed, <?= initials('Ada') ?></p>
  interface: handler
  calls:
    - {is: "<p>Signed, A.</p>\n"}

- name: a Laravel project gets its empty folders, a log on stderr and its mount path
  files:
    artisan: "<?php"
    public/index.php: |
      <?php
      echo json_encode(is_writable('../storage/framework/views')), getenv('LOG_CHANNEL'), $_SERVER['REQUEST_URI'];
  interface: server
  calls:
    - {path: /a, is: "truestderr{prefix}/a"}
