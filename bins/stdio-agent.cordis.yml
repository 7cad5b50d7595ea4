# The built-in config of cordis-stdio-agent. Copy it to start your own.
- name: cordis-boot/agent/chat

# Any one of the three variables selects this model, so that a missing one is an error and never a silent echo.
- name: cordis-boot/agent/openai
  disabled: !!js "!['BASE_URL', 'MODEL', 'API_KEY'].some((name) => process.env['OPENAI_' + name]?.trim())"
  config:
    baseUrl: !!js process.env.OPENAI_BASE_URL
    model: !!js process.env.OPENAI_MODEL
    apiKey: !!js process.env.OPENAI_API_KEY

- name: cordis-boot/agent/echo
  disabled: !!js "['BASE_URL', 'MODEL', 'API_KEY'].some((name) => process.env['OPENAI_' + name]?.trim())"

- name: cordis-boot/agent/record
  disabled: !!js process.env.CORDIS_SNAPSHOT !== 'record'
  config:
    file: !!js process.env.CORDIS_SNAPSHOT_FILE
