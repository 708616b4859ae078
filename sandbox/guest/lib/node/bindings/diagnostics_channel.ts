// No native code publishes on a guest's channels, so nothing reads these counts.
export const subscribers: number[] = [0];
export const getOrCreateChannelIndex = (): number => 0;
export const linkNativeChannel = (): void => {};
