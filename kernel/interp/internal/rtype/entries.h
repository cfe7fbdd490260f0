// Repeats ENTRY, which each architecture defines, entryCount times.

#define ENTRY4(n) ENTRY(n); ENTRY(n+1); ENTRY(n+2); ENTRY(n+3)
#define ENTRY16(n) ENTRY4(n); ENTRY4(n+4); ENTRY4(n+8); ENTRY4(n+12)
#define ENTRY64(n) ENTRY16(n); ENTRY16(n+16); ENTRY16(n+32); ENTRY16(n+48)
#define ENTRY256(n) ENTRY64(n); ENTRY64(n+64); ENTRY64(n+128); ENTRY64(n+192)
#define ENTRY1K(n) ENTRY256(n); ENTRY256(n+256); ENTRY256(n+512); ENTRY256(n+768)
#define ENTRY4K(n) ENTRY1K(n); ENTRY1K(n+1024); ENTRY1K(n+2048); ENTRY1K(n+3072)
#define ENTRY16K(n) ENTRY4K(n); ENTRY4K(n+4096); ENTRY4K(n+8192); ENTRY4K(n+12288)

// Numbers start at 1, since the assembler would shorten a move of 0.
#define ENTRIES ENTRY16K(1); ENTRY16K(16385); ENTRY16K(32769)
