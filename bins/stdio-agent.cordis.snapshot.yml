# What cordis-stdio-agent boots with CORDIS_SNAPSHOT=replay.
- name: cordis-boot/agent/chat

- name: cordis-boot/agent/replay
  config:
    file: !!js process.env.CORDIS_SNAPSHOT_FILE
