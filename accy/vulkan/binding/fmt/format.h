// Kompute includes the fmt library to put two numbers into one message. This does that much, and
// saves every build from needing the library.

#pragma once

#include <string>

namespace fmt {

template <class... Numbers>
std::string format(std::string text, Numbers... numbers) {
    (text.replace(text.find("{}"), 2, std::to_string(numbers)), ...);
    return text;
}

}  // namespace fmt
