- id: store
  name: cordis:store
  config:
    file: !!js env.ACME_DATA
- id: api
  name: cordis:api
  config:
    port: !!js env.ACME_PORT
    token: !!js env.ACME_TOKEN
