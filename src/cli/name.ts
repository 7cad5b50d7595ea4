export const BIN_NAME = 'cordis-boot'
