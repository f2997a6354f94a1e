add_executable(stress stress.c)
target_link_libraries(stress PRIVATE wakeful::static Threads::Threads)
add_dependencies(c_tests stress)

# A hundredth of `make stress`, which is what the sanitizers get through quickly.
add_test(NAME stress_briefly COMMAND stress 100)
set_tests_properties(stress_briefly PROPERTIES TIMEOUT 240 LABELS c)
