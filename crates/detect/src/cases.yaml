# Python
- name: a handler
  files: {main.py: "def helper(): pass\ndef main(event, context): pass\n"}
  finds: python handler main.main
- name: two files that fit alike
  files: {one.py: "def main(): pass\n", two.py: "def main(): pass\n"}
  asks: one.main or two.main
- name: a Flask app with one view
  files: &flask {app.py: "from flask import Flask\napp = Flask(__name__)\n@app.get('/admin')\ndef admin(): pass\n"}
  finds: python wsgi app:app
- name: a Flask app whose main runs it
  files: {app.py: "import flask\napp = flask.Flask(__name__)\n@app.get('/')\ndef index(): pass\ndef main():\n    app.run()\nif __name__ == '__main__':\n    main()\n"}
  finds: python wsgi app:app
- name: a view that is called main
  files: {main.py: "from flask import Flask\napp = Flask(__name__)\n@app.route('/')\ndef main(): pass\n"}
  finds: python wsgi main:app
- name: lines that end in a carriage return alone
  files: {main.py: "from flask import Flask\rapp = Flask(__name__)\r@app.route('/')\rdef main(): pass\r"}
  finds: python wsgi main:app
- name: an app beside a handler
  files: {main.py: "from flask import Flask\napp = Flask(__name__)\ndef main(event, context): pass\n"}
  asks: both an app and a handler
- name: an app in a docstring or a comment
  files: {main.py: "\"\"\"\napp = Flask(__name__)\n\"\"\"\n# app = Flask(__name__)\ndef main(event): pass\n"}
  finds: python handler main.main
- name: a factory alone, in a package
  files: {pyproject.toml: "", blog/__init__.py: "from flask import Flask\ndef create_app(config=None):\n    return Flask(__name__)\n", blog/db.py: "def connect(): pass\n"}
  finds: python wsgi blog:create_app()
- name: an app from a factory elsewhere
  files: {site.py: "from blog import create_app\napp = create_app()\n", blog/__init__.py: "from flask import Flask\ndef create_app():\n    return Flask(__name__)\n"}
  finds: python wsgi site:app
- name: Flask-SocketIO, whose sockets need its own server
  files: {chat.py: "from app import create_app, socketio\napp = create_app()\nif __name__ == '__main__':\n    socketio.run(app)\n", app/__init__.py: "from flask import Flask\ndef create_app():\n    return Flask(__name__)\n"}
  finds: python server flask --app chat.py run
- name: Flask-SocketIO on eventlet
  files: {requirements.txt: "eventlet\n", chat.py: "from flask import Flask\napp = Flask(__name__)\nsocketio.run(app)\n"}
  finds: python server python chat.py
- name: views that import the app
  files: {run.py: "from shop import app\n", shop/__init__.py: "from flask import Flask\napp = Flask(__name__)\n", shop/views.py: "from shop import app\n"}
  finds: python wsgi shop:app
- name: the middleware around an app is not skipped
  files: {main.py: "from fastapi import FastAPI\napp: FastAPI = FastAPI()\napplication = Guard(\n    app,\n)\n"}
  finds: python asgi main:application
- name: an app at the end of a chain of calls
  files: {main.py: "from mcp.server.mcpserver import MCPServer\napp = MCPServer('a').streamable_http_app()\n"}
  finds: python asgi main:app
- name: two apps in a file
  files: {main.py: "from fastapi import FastAPI\none = FastAPI()\ntwo = FastAPI()\n"}
  asks: main:one or main:two
- name: a new project's main beside the app
  files: {main.py: "def main():\n    print()\nif __name__ == '__main__':\n    main()\n", app/__init__.py: "", app/main.py: "from fastapi import FastAPI\napp = FastAPI()\n"}
  finds: python asgi app.main:app
- name: an app under src
  files: {pyproject.toml: "", src/shop/__init__.py: "", src/shop/main.py: "from fastapi import FastAPI\napp = FastAPI()\n"}
  finds: python asgi src/shop.main:app
- name: an MCP server
  files: {main.py: "from mcp.server.fastmcp import FastMCP\nmcp = FastMCP('a')\n@mcp.tool()\ndef add(): pass\napp = mcp.streamable_http_app()\n"}
  finds: python asgi main:app
- name: an app with no framework
  lone: true
  files: {hello.py: "async def app(scope, receive, send): pass\n"}
  finds: python asgi main:app
- name: Django, with a package.json for its pages
  files:
    package.json: '{"scripts": {"start": "tailwindcss --watch", "build": "tailwindcss"}}'
    mysite/manage.py: "def main(): pass\n"
    mysite/mysite/wsgi.py: "application = get_wsgi_application()\n"
    mysite/mysite/asgi.py: "application = get_asgi_application()\n"
  finds: python wsgi mysite/mysite.wsgi:application
- name: Django with Channels
  files: {manage.py: "", chat/wsgi.py: "application = get_wsgi_application()\n", chat/asgi.py: "application = ProtocolTypeRouter({})\n"}
  finds: python asgi chat.asgi:application
- name: a script that listens
  files: {server.py: "def main():\n    HTTPServer().serve_forever()\nif __name__ == '__main__':\n    main()\n"}
  finds: python server python server.py
- name: a script with a main of its own
  files: {tool.py: "def work(): pass\nif __name__ == '__main__':\n    work()\n"}
  asks: a main of its own
- name: a handler for Lambda
  files: {lambda_function.py: "def lambda_handler(event, context): pass\n"}
  finds: python lambda lambda_function.lambda_handler
- name: a handler that returns Lambda's results
  files: {handler.py: "def hello(event, context):\n    return {'statusCode': 200}\n"}
  finds: python lambda handler.hello
- name: a handler for Lambda that reads the method
  files: {app.py: "def lambda_handler(event, context):\n    return event['requestContext']['http']['method']\n"}
  finds: python lambda app.lambda_handler
- name: a handler whose top level listens
  files: {main.py: "metrics.listen()\ndef main(event): pass\n"}
  finds: python handler main.main
- name: a Procfile
  files: {Procfile: "release: true\nweb: gunicorn app:app\n", package.json: '{"scripts": {"start": "node a"}}', app.py: ""}
  finds: python server gunicorn app:app
- name: a handler beside its page
  files: {index.html: "", main.py: "def main(event): pass\n"}
  finds: python handler main.main

# Node.js
- name: a handler with a callback
  files: {index.js: "module.exports = (context, callback) => {};\n"}
  finds: nodejs handler index
- name: a named handler that takes the platform's context
  files: {index.js: "exports.handler = async ({ request }) => ({ statusCode: 404 });\n"}
  finds: nodejs handler index.handler
- name: a handler that calls fetch
  files: {main.js: "module.exports = { main: async () => fetch('a') };\n"}
  finds: nodejs handler main.main
- name: an exported Express app
  files: {index.js: "const api = express();\nmodule.exports = api;\n"}
  finds: nodejs node index
- name: an app that listens
  files: {index.js: "const app = express();\napp.listen(3000);\nmodule.exports = app;\n"}
  finds: nodejs server node index.js
- name: an app that listens only in development
  files: {package.json: '{"scripts": {"start": "node index.js"}}', index.js: "const app = express();\nif (process.env.NODE_ENV !== 'production') {\n  app.listen(3000);\n}\nexport default app;\n"}
  finds: nodejs node index
- name: a server beside its app
  files: {app.js: "const app = express();\nmodule.exports = app;\n", server.js: "require('./app').listen(80);\n"}
  finds: nodejs server node server.js
- name: a server beside a handler
  files: {index.js: "module.exports = async () => 1;\n", server.js: "http.createServer().listen(80);\n"}
  asks: --interface server or --interface handler
- name: a start script
  files: {package.json: '{"scripts": {"start": "node ./bin/www"}}', app.js: "var app = express();\nmodule.exports = app;\n"}
  finds: nodejs server npm start
- name: a function of req and res
  lone: true
  files: {hello.ts: "export default function handler(req: Request<A, B>, res: Response) {}\n"}
  finds: nodejs node main
- name: Hono in TypeScript, for Workers
  files: {package.json: '{"scripts": {"start": "wrangler dev"}}', src/index.ts: "const app = new Hono<{ Bindings: Env }>()\nexport default app\n"}
  finds: nodejs fetch src/index
- name: an object with fetch
  files: {worker.js: "export default {\n  async fetch(request) {},\n};\n"}
  finds: nodejs fetch worker
- name: a handler for Lambda in TypeScript
  files: {index.ts: "export const handler: Handler = async (event) => {};\n"}
  finds: nodejs lambda index.handler
- name: an app wrapped for Lambda
  files: {index.js: "const app = express();\nexports.handler = serverless(app);\n"}
  finds: nodejs lambda index.handler
- name: an app that is neither exported nor served
  files: {index.js: "const app = express();\nexports.admin = (context) => 1;\n"}
  asks: builds an app
- name: an app in a folder, with no manifest
  files: {tsconfig.json: "{}", src/app.ts: "const app = express();\nexport default app;\n"}
  finds: nodejs node src/app
- name: SvelteKit as it comes
  files: {package.json: '{"scripts": {"build": "vite build"}, "devDependencies": {"@sveltejs/adapter-auto": "7", "vite": "7"}}'}
  finds: nodejs server node build
- name: a Vite site
  files:
    package.json: '{"scripts": {"build": "vite build"}, "devDependencies": {"vite": "7"}}'
    index.html: '<script src="/src/main.tsx"></script>'
    src/main.tsx: "render();\n"
    src/app.tsx: "export default function App() {}\n"
  finds: nodejs static
- name: a site of Create React App
  files: {package.json: '{"scripts": {"start": "react-scripts start", "build": "react-scripts build"}, "dependencies": {"react-scripts": "5"}}', public/index.html: ""}
  finds: nodejs static
- name: Next.js
  files: {package.json: '{"scripts": {"start": "next start", "build": "next build"}, "dependencies": {"next": "16"}}', app/page.tsx: "export default function Page() {}\n"}
  finds: nodejs server npm start
- name: a handler that a script builds
  files: {package.json: '{"main": "dist/index.js", "scripts": {"build": "tsc"}}', src/index.ts: "export default async () => 1;\n"}
  finds: nodejs handler

# Go
- name: a Go handler, with a main that does nothing
  files: {main.go: "package main\nfunc Handler(w http.ResponseWriter, r *http.Request) {}\nfunc main() {}\n"}
  finds: go handler Handler
- name: a Go server with an exported handler
  files: &go {main.go: "package main\nfunc Admin(w http.ResponseWriter, r *http.Request) {}\nfunc main() {\n\thttp.ListenAndServe(\":80\", nil)\n}\n"}
  finds: go server ./meitner-server
- name: a Go main that may not listen
  files: {main.go: "package main\nfunc Handler(w http.ResponseWriter, r *http.Request) {}\nfunc main() {\n\trun()\n}\n"}
  asks: does not seem to listen
- name: several Go programs
  files: {go.mod: "", cmd/one/main.go: "package main\nfunc main() { a() }\n", cmd/two/main.go: "package main\nfunc main() { b() }\n"}
  asks: cmd/one or cmd/two

# The others
- name: Rails
  files: {config.ru: "run App\n", Gemfile: "", package.json: '{"scripts": {"build": "esbuild"}}', public/index.html: ""}
  finds: ruby rack config.ru
- name: Laravel
  files: {public/index.php: "", composer.json: "", package.json: '{"scripts": {"build": "vite build"}, "devDependencies": {"vite": "7"}}'}
  finds: php server php-server public
- name: nothing but public/index.php
  files: {public/index.php: ""}
  finds: php server php-server .
- name: a site with its scripts
  files: {index.html: "<script src=main.js></script>", main.js: "export default 1;\n", deploy.sh: ""}
  finds: binary static
- name: a page beside code that is not understood is not published with it
  files: {index.html: "", backend.py: "run()\n"}
  finds: python handler main.main

# What the user says
- name: an entrypoint that names an app
  files: *flask
  entrypoint: app.app
  finds: python wsgi app.app
- name: an entrypoint that names a view
  files: *flask
  entrypoint: app.admin
  asks: would skip whatever guards it
- name: a view that is insisted on
  files: *flask
  entrypoint: app.admin
  interface: handler
  finds: python handler app.admin
- name: the wrong interface finds the same object, so that loading can say what fits
  files: *flask
  interface: asgi
  finds: python asgi app:app
- name: a command
  files: *flask
  command: flask run
  finds: python server flask run
- name: a command for what is no server
  files: *flask
  command: flask run
  interface: wsgi
  asks: only for the interface server

# A function that exists
- name: a handler that has grown into an app
  files: {main.py: "from flask import Flask\napp = Flask(__name__)\n@app.get('/')\ndef main(): pass\n"}
  current: {language: python, entrypoint: main.main, startup: {interface: handler, detected: true}}
  finds: python wsgi main:app
- name: a handler outlasts a likelier one
  files: {main.py: "def run(event): pass\ndef main(event): pass\n"}
  current: {language: python, entrypoint: main.run, startup: {interface: handler, detected: true}}
  finds: python handler main.run
- name: what was chosen stays
  files: *flask
  current: {language: python, entrypoint: "", startup: {interface: server, command: flask run}}
  finds: python server flask run
- name: an empty command takes the choice back
  files: *flask
  command: ""
  current: {language: python, entrypoint: "", startup: {interface: server, command: flask run}}
  finds: python wsgi app:app
- name: one that states no interface stays a handler
  files: {app.py: "def lambda_handler(event, context): pass\n"}
  current: {language: python, entrypoint: app.lambda_handler}
  finds: python handler app.lambda_handler
- name: unless it was taken out of a server
  files: *go
  current: {language: go, entrypoint: Admin}
  asks: would skip whatever guards it

# Code that only looks like something else
- name: a view called main, in a blueprint of a factory's app
  files:
    shop/__init__.py: "from flask import Flask\ndef create_app():\n    return Flask(__name__)\n"
    shop/views.py: "from flask import Blueprint\nbp = Blueprint('views', __name__)\n@bp.route('/')\ndef main(): pass\n"
    shop/cli.py: "def main(): pass\n"
    requirements.txt: flask
  finds: python wsgi shop:create_app()
- name: a blueprint called main
  files:
    blog.py: "from app import create_app\napp = create_app()\n"
    app/__init__.py: "from flask import Flask\ndef create_app():\n    return Flask(__name__)\n"
    app/main/__init__.py: "from flask import Blueprint\nmain = Blueprint('main', __name__)\n"
  finds: python wsgi blog:app
- name: an app of an unknown class
  files: {app.py: "from flask_openapi3 import OpenAPI\napp = OpenAPI(__name__)\n@app.route('/')\ndef main(): pass\n"}
  asks: say which kind
- name: a subclass of Flask
  files: {app.py: "import flask\nclass Shop(flask.Flask): pass\napp = Shop(__name__)\n@app.route('/')\ndef main(): pass\n"}
  finds: python wsgi app:app
- name: a router for Lambda
  files: {app.py: "app = LambdaFunctionUrlResolver()\n@app.get('/')\ndef index(): pass\ndef lambda_handler(event, context):\n    return app.resolve(event, context)\n"}
  finds: python lambda app.lambda_handler
- name: a main in one file and an app in another
  files: {main.py: "def main(): pass\n", web.py: "from flask import Flask\napp = Flask(__name__)\n"}
  asks: both an app and a handler
- name: a handler that logs through Flask's current app
  files: {main.py: "from flask import current_app as app\ndef main(): pass\n"}
  finds: python handler main.main
- name: a handler that reads this platform's event and returns a statusCode
  files: {main.py: "def handler(event, context):\n    return {'statusCode': 200, 'body': event.get('query', {})}\n"}
  finds: python handler main.handler
- name: a handler that comes to look like Lambda's
  files: {main.py: "def handler(event, context):\n    return {'statusCode': 200}\n"}
  current: {language: python, entrypoint: main.handler, startup: {interface: handler, detected: true}}
  asks: whose events differ
- name: a context that is called event
  files: {index.js: "exports.handler = async (event) => ({ status: 403, body: event.request.query.a });\n"}
  finds: nodejs handler index.handler
- name: a handler beside a page
  files: &page {hello.js: "module.exports = async (context) => ({ status: 200 });\n", index.html: "<p>"}
  asks: hello.js may be a handler
- name: a handler beside a page, as asked
  files: *page
  interface: handler
  finds: nodejs handler hello
- name: a handler beside a page, as before
  files: *page
  current: {language: nodejs, entrypoint: hello}
  finds: nodejs handler hello
- name: a folder of handlers beside a page
  files: {api/hello.js: "export default (req, res) => res.end();\n", index.html: "<p>", package.json: "{}"}
  asks: api/hello.js may be a handler
- name: a page's own module
  files: {draw.js: "export default function draw(canvas) {}\n", index.html: "<p>"}
  finds: binary static
- name: a Ruby handler that runs a job
  files: {main.rb: "def handler\n  Job.new.run!\nend\n"}
  finds: ruby handler handler
