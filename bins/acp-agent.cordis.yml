# The built-in config of cordis-acp-agent. Copy it to start your own.
- id: acp
  name: cordis-boot/agent/acp
  config:
    offerSetup: true

- id: tools
  name: cordis-boot/agent/tools

# An endpoint or a model's name selects this model. A key alone does not, since many shells export one.
- id: openai
  name: cordis-boot/agent/openai
  disabled: !!js "!(process.env.OPENAI_BASE_URL?.trim() || process.env.OPENAI_MODEL?.trim())"
  config:
    # An empty endpoint gets no default, or a project could turn a key for a private server towards OpenAI.
    baseUrl: !!js process.env.OPENAI_BASE_URL ?? (process.env.OPENAI_API_KEY?.trim() && 'https://api.openai.com/v1')
    model: !!js process.env.OPENAI_MODEL
    apiKey: !!js process.env.OPENAI_API_KEY

- id: echo
  name: cordis-boot/agent/echo
  disabled: !!js Boolean(process.env.OPENAI_BASE_URL?.trim() || process.env.OPENAI_MODEL?.trim())
