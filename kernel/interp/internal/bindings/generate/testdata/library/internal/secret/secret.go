package secret

const Factor = 3
