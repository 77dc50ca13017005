# cmake -DOUTPUT=FILE -DSHARED=a,b -DPARTS=c,d -P embed.cmake: joins lua/*.lua into one script, as a C
# array. Each of PARTS gets a block of its own, so its local names are private.

cmake_minimum_required(VERSION 3.21)

string(REPLACE "," ";" SHARED "${SHARED}")
string(REPLACE "," ";" PARTS "${PARTS}")
set(script "")
foreach(name IN LISTS SHARED PARTS)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/lua/${name}.lua text)
  if(name IN_LIST PARTS)
    set(text "do ${text}end\n")
  endif()
  string(APPEND script "${text}")
endforeach()

string(HEX "${script}" bytes)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "const unsigned char mu_redis_script[] = {${bytes} 0};\n")
