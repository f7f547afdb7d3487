// Guesses what a mistyped name was meant to be.

#include "dv/Runtime/Suggest.h"

#include <algorithm>
#include <numeric>
#include <vector>

/// Levenshtein's, ignoring case. The runtime cannot use LLVM's.
static size_t countEdits(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      bool differs = std::tolower(letter) !=
                     std::tolower(static_cast<unsigned char>(b[j - 1]));
      size_t substitution = diagonal + (differs ? 1 : 0);
      diagonal = row[j];
      row[j] = std::min({row[j] + 1, row[j - 1] + 1, substitution});
    }
  }
  return row.back();
}

std::string dv::rt::suggest(std::string_view given,
                            std::span<const std::string> names) {
  constexpr size_t kLongest = 200;
  if (given.size() > kLongest)
    return "";
  std::string best;
  size_t fewest = given.size() / 3 + 1;
  for (const std::string &name : names)
    if (size_t edits = countEdits(given, name); edits < fewest) {
      fewest = edits;
      best = "did you mean '" + name + "'? ";
    }
  return best;
}
