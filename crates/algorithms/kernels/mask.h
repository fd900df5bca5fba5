// A mask has a bit for each element that is to be kept. `mark` writes it with each span's count of
// those, and `compact` reads both. Neither touches a word that is wholly past the live elements.

#pragma once
#include "common.h"

#define TILE (256 * 32)
