# kubectl apply --namespace shop --filename hello.yaml, and the router answers GET /hello.
apiVersion: fission.io/v1
kind: Environment
metadata:
  name: python
spec:
  version: 3
  runtime:
    image: meitner/python
---
apiVersion: fission.io/v1
kind: Package
metadata:
  name: hello
spec:
  environment: {name: python, namespace: ""}
  deployment:
    type: literal
    # def main(event, context): return "hello world"
    literal: ZGVmIG1haW4oZXZlbnQsIGNvbnRleHQpOiByZXR1cm4gImhlbGxvIHdvcmxkIgo=
---
apiVersion: fission.io/v1
kind: Function
metadata:
  name: hello
spec:
  environment: {name: python, namespace: ""}
  package:
    packageref: {name: hello}
  InvokeStrategy: {}
---
apiVersion: fission.io/v1
kind: HTTPTrigger
metadata:
  name: hello
spec:
  relativeurl: /hello
  methods: [GET]
  functionref: {type: name, name: hello}
