// These values are fixed, so that a plugin learns nothing about the machine.

export const EOL = "\n";
export const platform = (): string => "linux";
export const type = (): string => "Linux";
export const arch = (): string => "x64";
export const endianness = (): string => "LE";
export const cpus = (): never[] => [];
export const availableParallelism = (): number => 1;
