/* The generator's tables, as read-only data. */

.macro embed name, file
  .balign 64
  .globl \name
  .hidden \name
  .type \name, %object
\name:
  .incbin "\file"
  .size \name, . - \name
.endm

.section .rodata
embed holdfast_characters, characters.bin
embed holdfast_o200k_base, o200k_base.bin
embed holdfast_cl100k_base, cl100k_base.bin

.section .note.GNU-stack, "", %progbits
