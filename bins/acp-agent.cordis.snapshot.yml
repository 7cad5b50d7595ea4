# What cordis-acp-agent boots with CORDIS_SNAPSHOT=replay.
- name: cordis-boot/agent/acp
- name: cordis-boot/agent/replay
