defaultNamespace: ""
additionalFissionNamespaces: [meitner-test-listed]
routerServiceType: NodePort
routerPort: null
serviceType: NodePort
functionDomain: fn.example.test
persistence: {enabled: false}
metrics: {token: metrics-of-the-tests}
console: {demoTokens: true}
# Each test has tenants of its own, and their pods must not pile up.
calls: {idleTimeout: 20s}
cells: {idleTimeout: 10s}
webhook: {namespaceSelector: {matchExpressions: [{key: unguarded, operator: DoesNotExist}]}}
