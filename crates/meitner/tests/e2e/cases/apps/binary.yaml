- name: the example of a static site
  example: static
  interface: static
  calls:
    - {has: "<h1>Hello, world!</h1>"}
    - {path: /style.css, has: font-family}

- name: a folder with index.html is a static site
  files:
    index.html: '<!doctype html><link rel="stylesheet" href="look.css"><p>Welcome</p><script src="run.js"></script>'
    look.css: "p { margin: 0 }"
    run.js: console.log("ready")
  interface: static
  calls:
    - {has: <p>Welcome</p>, reply_headers: {content-type: text/html; charset=utf-8}}
    - {path: /look.css, is: "p { margin: 0 }", reply_headers: {content-type: text/css; charset=utf-8}}
    - {path: /run.js, is: console.log("ready"), reply_headers: {content-type: text/javascript; charset=utf-8}}
    - {path: /look.css, headers: {range: bytes=0-2}, status: 206, is: "p {"}
    - {path: /absent.css, status: 404}

- name: a script is a server, and runs the package's programs by name on PORT
  files:
    Procfile: "web: serve.sh\n"
    serve.sh: "#!/bin/sh\necho \"starting in $(cat place.txt)\"\nexec listen \"$PORT\" \"$(greet)\"\n"
    place.txt: its own folder
    bin/greet: "#!/bin/sh\necho hello\n"
    build.sh: cc -o bin/listen listen.c
    listen.c: &listener |
      #include <arpa/inet.h>
      #include <stdio.h>
      #include <stdlib.h>
      #include <unistd.h>

      int main(int count, char **words) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(words[1]))};
        int listener = socket(AF_INET, SOCK_STREAM, 0);
        if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 16)) return perror("bind"), 1;
        for (;;) {
          char request[65536];
          int client = accept(listener, NULL, NULL);
          if (read(client, request, sizeof request) > 0) dprintf(client, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s", words[2]);
          close(client);
        }
      }
  executable: [serve.sh, bin/greet]
  flags: --language binary
  interface: server
  calls:
    - {is: hello, logs: starting in its own folder}

- name: a program that is named by a command may bind a fixed port
  files: {build.sh: make listen, listen.c: *listener}
  flags: --language binary --interface server --command "./listen 3000 fixed"
  calls:
    - {path: /any/path, is: fixed}

- name: a command that is not there fails the deploy with its name
  files: {serve.sh: echo}
  flags: --language binary --interface server --command absent-program
  fails: [absent-program, not found]

- name: a handler runs in its code's folder, and starts a tool that it bundles
  files:
    main.sh: "bin/tool words.txt\n"
    bin/tool: "#!/bin/sh\ntr a-z A-Z <\"$1\"\n"
    words.txt: beside the code
  executable: [bin/tool]
  interface: handler
  calls:
    - {is: BESIDE THE CODE}
